# @package _global_
level:
  name: factory_rate
  missing: any
cpu_sizes:
  total_steps: 2e6
