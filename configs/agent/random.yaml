# Evaluates uniformly random actions; with agent.action_mask=true, random legal ones.
kind: random
action_mask: false
