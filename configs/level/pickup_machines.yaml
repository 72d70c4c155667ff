# @package _global_
level:
  name: pickup_machines
cpu_sizes:
  total_steps: 3e5
