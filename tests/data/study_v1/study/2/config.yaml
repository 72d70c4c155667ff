format_version: 2
seed: 0
num_seeds: 1
total_steps: 128
run_dir: study/2
init_from: null
init_members: best
objective: success_then_score
devices: null
level:
  name: Toy
  layout: random
  max_timesteps: null
  players: null
  rules_version: 2
  path: null
  id: null
  width: null
  height: null
  shares: {}
  of: null
  weights: null
  mode: null
  missing: null
  tasks: null
  _target_: tests.toy.Toy
reward:
  name: null
  terms: {}
  achievement_weights: {}
observation:
  name: null
  radius: null
  targets: null
  levels: null
  _target_: null
agent:
  _target_: factoriax.agents.PPO
  num_envs: 8
  rollout_steps: 8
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
  channels:
  - 16
  - 8
  memory: 0
  core: null
  activation: relu
  dtype: float32
  decode: true
  vocabulary: level
  detail_radius: 2
  bearings: true
  digits: false
  attention: 2
  outlook: false
  action_mask: true
  minibatches: 2
  epochs: 2
  lr: 0.0007501954443620128
  anneal_lr: true
  adam_eps: 1.0e-05
  max_grad_norm: 0.5
  imitation_weight: 1.0
  imitation_batch: 256
  imitation_examples: 16384
  separate_critic: false
  imitation_steps: 0
  gae_lambda: 0.9698255729402883
  clip: 0.2
  advantage_floor: 0.0
  entropy: 0.060749960734256966
  value_weight: 0.5
skills: false
wrappers: {}
search:
  steps: 2000000
  aim: goal
  layouts: 256
members:
  grid: {}
  sample: {}
  samples: 8
log:
  every_steps: null
eval:
  every_steps: null
  episodes: 16
  greedy: false
checkpoint:
  every_steps: null
  keep: 2
replay:
  every_steps: null
  enabled: true
wandb:
  mode: disabled
  project: null
  entity: null
  group: study
  tags: []
distributed:
  enabled: false
  coordinator: null
  num_processes: null
  process_id: null
