format_version: 1
seed: 2
num_seeds: 1
total_steps: 4000000
run_dir: null
init_from: null
objective: score
devices: 1
level:
  name: easy_rocket
  layout: random
  max_timesteps: null
  path: null
  id: null
  width: null
  height: null
  shares: {}
reward:
  name: sparse
  terms: {}
  achievement_weights: {}
observation:
  name: x_ray_global
  radius: 7
agent:
  kind: ppo
  torso: mlp
  hidden:
  - 128
  - 128
  - 128
  channels:
  - 16
  - 8
  memory: 0
  activation: relu
  separate_critic: false
  dtype: float32
  decode: true
  vocabulary: level
  detail_radius: 1
  bearings: true
  attention: 2
  action_mask: true
  num_envs: 256
  rollout_steps: 16
  minibatches: 16
  epochs: 1
  anneal_lr: true
  scale_rewards: true
  bootstrap_time_limit: true
  stagger: true
  bonus: none
  imitation_steps: 4000000
  curriculum:
    source: scripted
    stages: 16
    true_starts: 0.25
    threshold: 0.0
    patience: 700
  lr: 0.003
  gamma: 0.99
  gae_lambda: 0.9
  clip: 0.2
  entropy: 0.01
  value_weight: 0.0
  max_grad_norm: 0.5
  bonus_weight: 0.1
members:
  grid: {}
  sample: {}
  samples: 8
log:
  every_steps: null
eval:
  every_steps: 1000000000000
  episodes: 256
  greedy: false
checkpoint:
  every_steps: null
  keep: 2
replay:
  every_steps: null
  enabled: false
wandb:
  mode: disabled
  project: factoriax
  entity: null
  group: null
  tags: []
distributed:
  enabled: false
  coordinator: null
  num_processes: null
  process_id: null
