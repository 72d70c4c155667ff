# @package _global_
level:
  name: deposit_into_pallets
cpu_sizes:
  total_steps: 2e5
