defaults:
  - train
  - _self_
  - override level: mining

observation:
  radius: 3
agent:
  _target_: own_algorithm.A2C
  num_envs: 64
  rollout_steps: 8
