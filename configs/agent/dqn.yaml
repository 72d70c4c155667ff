# @package _global_
# Double DQN with n-step returns and a replay buffer, on the same network as pqn.
agent:
  _target_: factoriax.agents.DQN
cpu_sizes:
  budget_factor: 3 # the levels' budgets are PPO's, which needs fewer steps
