# @package _global_
level:
  name: assembler_production
cpu_sizes:
  total_steps: 3e5
