# @package _global_
level:
  name: belt_line
cpu_sizes:
  total_steps: 1.5e6
tuning:
  ppo:
    entropy: 0.03
