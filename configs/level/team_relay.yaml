# @package _global_
level:
  name: team_relay
cpu_sizes:
  total_steps: 3e5
tuning:
  ppo:
    entropy: 0.03
