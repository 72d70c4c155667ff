# @package _global_
level:
  name: rocket
search:
  aim: return
  steps: 1e7
cpu_sizes:
  total_steps: 2e6
tuning:
  ppo:
    epochs: 1
    detail_radius: 1
