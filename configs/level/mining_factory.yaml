# @package _global_
level:
  name: mining_factory
cpu_sizes:
  total_steps: 1.5e6
agent:
  entropy: 0.005
