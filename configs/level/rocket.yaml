# @package _global_
level:
  name: rocket
cpu_sizes:
  total_steps: 1e7
