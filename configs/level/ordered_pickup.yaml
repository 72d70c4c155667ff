# @package _global_
level:
  name: ordered_pickup
cpu_sizes:
  total_steps: 6e5
agent:
  gamma: 0.95
