# @package _global_
level:
  name: team_assembly
cpu_sizes:
  total_steps: 3e5
