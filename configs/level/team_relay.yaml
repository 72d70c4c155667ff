# @package _global_
level:
  name: team_relay
cpu_sizes:
  total_steps: 3e5
tuning:
  ppo:
    entropy: 0.03
    # The players share a policy, and the giver soon learns never to withdraw. The receiver's few
    # tries must outweigh that, so each is judged by its own shaping and little by what follows.
    gae_lambda: 0.7
    advantage_floor: 0.3 # or the noise in a solved level's advantages undoes the policy
    schedules:
      entropy: {shape: linear} # once every episode is won, nothing else holds the policy against it
