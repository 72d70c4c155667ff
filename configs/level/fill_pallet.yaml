# @package _global_
level:
  name: fill_pallet
total_steps: ${scaled:6e5}
