# @package _global_
# All six factory levels, for one policy.
level:
  name: mix
  of: [factory_haul, factory_smelt, factory_assemble, factory_deep, factory_repair, factory_scale]
  weights: [2, 6, 11, 5, 5, 3]
  missing: any
objective: success_rate # the score of factory_scale has no ceiling
cpu_sizes:
  total_steps: 2e6
tuning:
  all:
    gamma: 0.995
