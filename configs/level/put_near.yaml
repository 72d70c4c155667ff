# @package _global_
level:
  name: put_near
cpu_sizes:
  total_steps: 1e6
agent:
  gamma: 0.95
