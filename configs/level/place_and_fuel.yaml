# @package _global_
level:
  name: place_and_fuel
cpu_sizes:
  total_steps: 8e5
