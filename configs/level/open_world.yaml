# @package _global_
level:
  name: open_world
cpu_sizes:
  total_steps: 1e7
