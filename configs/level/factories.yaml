# @package _global_
# All six factory levels, for one policy.
level:
  name: mix
  of: [factory_haul, factory_smelt, factory_assemble, factory_deep, factory_repair, factory_scale]
  weights: [3, 6, 12, 5, 4, 2]
  missing: any
objective: success_rate # the score of factory_scale has no ceiling
cpu_sizes:
  total_steps: 3e6
