# @package _global_
level:
  name: craft_pallets
cpu_sizes:
  total_steps: 3e5
