# @package _global_
level:
  name: science_tiers
cpu_sizes:
  total_steps: 5e6
