# @package _global_
level:
  name: belt_line
cpu_sizes:
  total_steps: 2.5e6
agent:
  entropy: 0.02
  detail_radius: 3
