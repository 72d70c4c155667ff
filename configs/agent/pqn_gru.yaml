# pqn, followed by a GRU.
_target_: factoriax.agents.PQN
memory: 64
