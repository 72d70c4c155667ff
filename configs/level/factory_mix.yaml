# @package _global_
# Every factory level that fits the usual canvas, on many tasks and for long.
level:
  name: mix
  of:
    [factory_haul, factory_smelt, factory_assemble, factory_deep, factory_repair, factory_scale, factory_rate]
  weights: [1, 1, 8, 12, 2, 5, 3]
  missing: any
  tasks: 4096
objective: score
cpu_sizes:
  total_steps: 4e7
  num_envs: 512
tuning:
  all:
    gamma: 0.995
