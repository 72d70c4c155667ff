# @package _global_
level:
  name: deploy_miner
cpu_sizes:
  total_steps: 5e5
agent:
  gamma: 0.95
