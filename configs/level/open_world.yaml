# @package _global_
level:
  name: open_world
cpu_sizes:
  total_steps: 2e6
agent:
  epochs: 1
  detail_radius: 1
