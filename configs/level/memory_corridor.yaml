# @package _global_
level:
  name: memory_corridor
cpu_sizes:
  total_steps: 1e6
agent:
  gamma: 0.95
