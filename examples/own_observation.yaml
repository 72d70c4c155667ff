defaults:
  - train
  - _self_
  - override level: fill_pallet

total_steps: 4e5
observation:
  _target_: own_observation.compass
  reach: 2
