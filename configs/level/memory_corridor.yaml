# @package _global_
level:
  name: memory_corridor
cpu_sizes:
  total_steps: 1e6
tuning:
  all:
    gamma: 0.95
  ppo:
    # Without these two, half of the seeds solve the level and then lose it again.
    advantage_floor: 0.2
    adam_eps: 5e-4
    lr: 3e-3
    entropy: 0.03
