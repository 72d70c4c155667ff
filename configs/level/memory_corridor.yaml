# @package _global_
level:
  name: memory_corridor
cpu_sizes:
  total_steps: 1e6
tuning:
  all:
    gamma: 0.95
  ppo:
    entropy: 0.03 # with less, half of the seeds settle on three of its four cases
