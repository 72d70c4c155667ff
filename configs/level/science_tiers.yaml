# @package _global_
level:
  name: science_tiers
search:
  aim: return
  steps: 2.5e6
cpu_sizes:
  total_steps: 2e6
tuning:
  ppo:
    epochs: 1
    detail_radius: 1
