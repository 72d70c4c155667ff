# @package _global_
level:
  name: memory_corridor
cpu_sizes:
  total_steps: 5e5
agent:
  gamma: 0.95
