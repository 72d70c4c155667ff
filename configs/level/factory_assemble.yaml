# @package _global_
level:
  name: factory_assemble
  missing: any
cpu_sizes:
  total_steps: 2e6
