# @package _global_
level:
  name: easy_rocket
cpu_sizes:
  total_steps: 1e7
