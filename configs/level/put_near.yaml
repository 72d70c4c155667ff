# @package _global_
level:
  name: put_near
cpu_sizes:
  total_steps: 6e5
tuning:
  all:
    gamma: 0.95
