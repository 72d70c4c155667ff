# @package _global_
level:
  name: memory_corridor
cpu_sizes:
  total_steps: 1e6
tuning:
  all:
    gamma: 0.95
  ppo:
    # With less, the policy settles on one branch before it has learned which is right.
    entropy: 0.05
    # Once all four cases are solved, advantages and gradients are only noise. These two keep that
    # from being scaled up into steps that wreck the policy.
    advantage_floor: 0.5
    adam_eps: 1e-3
