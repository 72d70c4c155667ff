# @package _global_
level:
  name: deploy_miner
cpu_sizes:
  total_steps: 8e5
