# @package _global_
level:
  name: memory_corridor
cpu_sizes:
  total_steps: 1e6
tuning:
  all:
    gamma: 0.95
  ppo:
    advantage_floor: 0.2 # or half of the seeds solve it, and then lose it again
