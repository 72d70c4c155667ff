# @package _global_
level:
  name: put_near
cpu_sizes:
  total_steps: 6e5
agent:
  gamma: 0.95
