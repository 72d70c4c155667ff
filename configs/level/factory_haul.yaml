# @package _global_
level:
  name: factory_haul
  missing: any
cpu_sizes:
  total_steps: 4e5
