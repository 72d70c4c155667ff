# @package _global_
level:
  name: belt_line
cpu_sizes:
  total_steps: 1.5e6
agent:
  entropy: 0.03
