# An MLP on the decoded observation, with the action mask.
_target_: factoriax.agents.PPO
