# @package _global_
level:
  name: mining
cpu_sizes:
  total_steps: 6e5
