# Q(lambda) with layer norm and no replay buffer, on the same network as ppo.
_target_: factoriax.agents.PQN
