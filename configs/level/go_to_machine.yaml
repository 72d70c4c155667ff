# @package _global_
level:
  name: go_to_machine
cpu_sizes:
  total_steps: 4e5
agent:
  gamma: 0.95
