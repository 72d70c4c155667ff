# @package _global_
level:
  name: ordered_pickup
cpu_sizes:
  total_steps: 1e6
agent:
  gamma: 0.95
