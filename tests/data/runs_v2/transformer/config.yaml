format_version: 2
seed: 0
num_seeds: 1
total_steps: 2560
run_dir: tests/data/runs_v2/transformer
init_from: null
init_members: best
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
  of: null
  weights: null
  _target_: null
reward:
  name: sparse
  terms: {}
  achievement_weights: {}
observation:
  name: superficial_local
  radius: 2
  targets: null
  levels: null
  _target_: null
agent:
  _target_: factoriax.agents.PPO
  kind: ppo
  num_envs: 8
  rollout_steps: 16
  gamma: 0.99
  scale_rewards: true
  bootstrap_time_limit: true
  stagger: true
  bonus: none
  bonus_weight: 0.1
  curriculum:
    source: none
    stages: 16
    true_starts: 0.25
    threshold: 0.5
    patience: null
  starts: null
  network: null
  torso: mlp
  hidden:
  - 8
  - 8
  channels:
  - 16
  - 8
  memory: 0
  core:
    _target_: factoriax.agents.networks.GatedTransformerXL
    size: 8
    layers: 1
    heads: 2
    context: 4
  activation: relu
  dtype: float32
  decode: true
  vocabulary: level
  detail_radius: 2
  bearings: true
  attention: 2
  action_mask: true
  minibatches: 2
  epochs: 2
  lr: 0.003
  anneal_lr: true
  adam_eps: 0.0005
  max_grad_norm: 0.5
  separate_critic: false
  imitation_steps: 0
  gae_lambda: 0.9
  clip: 0.2
  advantage_floor: 0.2
  entropy: 0.03
  value_weight: 0.5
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
