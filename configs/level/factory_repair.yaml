# @package _global_
level:
  name: factory_repair
cpu_sizes:
  total_steps: 4e5
