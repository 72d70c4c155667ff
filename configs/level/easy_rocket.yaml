# @package _global_
level:
  name: easy_rocket
search:
  aim: return
  steps: 6e6
cpu_sizes:
  total_steps: 6e6
tuning:
  ppo:
    epochs: 1
    detail_radius: 1
