# @package _global_
level:
  name: deploy_miner
cpu_sizes:
  total_steps: 1.5e6
