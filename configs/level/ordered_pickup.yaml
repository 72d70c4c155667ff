# @package _global_
level:
  name: ordered_pickup
cpu_sizes:
  total_steps: 6e5
tuning:
  all:
    gamma: 0.95
