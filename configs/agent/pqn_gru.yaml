# @package _global_
# pqn, followed by a GRU.
defaults:
  - pqn
agent:
  memory: 64
  q_lambda: 0.65
  epsilon_decay: 0.3 # a memory is of no use until it has been learned
