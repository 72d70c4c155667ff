# Evaluates the level's scripted player.
_target_: factoriax.agents.Scripted
