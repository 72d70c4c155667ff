# @package _global_
level:
  name: go_to_machine
cpu_sizes:
  total_steps: 4e5
tuning:
  all:
    gamma: 0.95
