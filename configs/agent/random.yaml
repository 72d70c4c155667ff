# Evaluates uniformly random actions; with agent.action_mask=true, random legal ones.
_target_: factoriax.agents.Random
