format_version: 1
seed: 0
num_seeds: 1
total_steps: 2560
run_dir: tests/data/runs_v1/own
init_from: null
objective: score
devices: 1
level:
  name: mining
  layout: random
  max_timesteps: 24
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
  name: superficial_local
  radius: 2
agent:
  kind: ppo
  torso: mlp
  hidden:
  - 8
  - 8
  channels:
  - 16
  - 8
  memory: 0
  activation: relu
  separate_critic: false
  dtype: float32
  decode: true
  vocabulary: level
  detail_radius: 2
  bearings: true
  attention: 2
  action_mask: true
  num_envs: 8
  rollout_steps: 16
  minibatches: 2
  epochs: 2
  anneal_lr: true
  scale_rewards: true
  bootstrap_time_limit: true
  stagger: true
  bonus: none
  imitation_steps: 0
  curriculum:
    source: own
    stages: 16
    true_starts: 0.25
    threshold: 0.5
    patience: 16
  lr: 0.002
  gamma: 0.99
  gae_lambda: 0.9
  clip: 0.2
  entropy: 0.01
  value_weight: 0.5
  max_grad_norm: 0.5
  bonus_weight: 0.1
members:
  grid: {}
  sample: {}
  samples: 8
log:
  every_steps: 256
eval:
  every_steps: 1280
  episodes: 8
  greedy: false
checkpoint:
  every_steps: 1280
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
