# An MLP on the decoded observation, with the action mask.
kind: ppo
