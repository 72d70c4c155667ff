# @package _global_
level:
  name: factory_smelt
  missing: any
cpu_sizes:
  total_steps: 1e6
