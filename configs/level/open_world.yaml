# @package _global_
level:
  name: open_world
cpu_sizes:
  total_steps: 2e6
tuning:
  ppo:
    epochs: 1
    detail_radius: 1
eval:
  episodes: 32 # 256 of its long episodes would take as many steps as the whole budget
