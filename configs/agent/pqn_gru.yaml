# @package _global_
# pqn, followed by a GRU.
defaults:
  - pqn
agent:
  memory: 64
