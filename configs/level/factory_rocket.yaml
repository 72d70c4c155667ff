# @package _global_
level:
  name: factory_rocket
  missing: any
cpu_sizes:
  total_steps: 1e6
