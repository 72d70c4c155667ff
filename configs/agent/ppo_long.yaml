# @package _global_
# PPO alone on a long level. A bonus for stock leads it through the recipes, and play past the time
# limit shows it the goal. The bonus then fades, which leaves the level's own reward.
agent:
  optimizer: muon
  lr: 4e-3
  gamma: 0.998
  rollout_steps: 64
  minibatches: 4
  epochs: 1
  detail_radius: 1
  entropy: 0.008
  scale_rewards: false
  bonus: records
  bonus_weight: 1.2
  starts:
    _target_: factoriax.agents.starts.Overtime
  schedules:
    bonus_weight: {shape: cosine, end: 0.1}
    entropy: {shape: linear, end: 0.0016}
cpu_sizes:
  num_envs: 256
  total_steps: 1.5e8
