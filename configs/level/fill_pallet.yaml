# @package _global_
level:
  name: fill_pallet
cpu_sizes:
  total_steps: 2e5
