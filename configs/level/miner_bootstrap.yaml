# @package _global_
level:
  name: miner_bootstrap
cpu_sizes:
  total_steps: 3e6
