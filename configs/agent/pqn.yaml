# @package _global_
# Q(lambda) with layer norm and no replay buffer, on the same network as ppo.
agent:
  _target_: factoriax.agents.PQN
cpu_sizes:
  budget_factor: 3 # the levels' budgets are PPO's, which needs fewer steps
