# @package _global_
level:
  name: team_mining
cpu_sizes:
  total_steps: 3e5
