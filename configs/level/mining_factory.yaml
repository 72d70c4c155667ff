# @package _global_
level:
  name: mining_factory
cpu_sizes:
  total_steps: 8e5
tuning:
  ppo:
    entropy: 0.005
