# @package _global_
level:
  name: craft_miners
cpu_sizes:
  total_steps: 5e5
