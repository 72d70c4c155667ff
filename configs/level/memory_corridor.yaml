# @package _global_
level:
  name: memory_corridor
cpu_sizes:
  total_steps: 1e6
tuning:
  all:
    gamma: 0.95
  ppo:
    # These two keep the policy trying both branches. Without them it settles on one before it knows
    # which is right, or it solves all four cases and is then wrecked by normalised noise.
    entropy: 0.05
    advantage_floor: 2
