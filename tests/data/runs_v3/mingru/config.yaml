format_version: 3
command:
  choices:
    level: mining
    reward: sparse
    observation: null
    agent: ppo_mingru
  overrides:
  - level=mining
  - reward=sparse
  - agent=ppo_mingru
  - agent.core.size=8
  - agent.torso=residual
  - agent.optimizer=muon
  - agent.schedules.entropy.shape=cosine
  - agent.starts._target_=factoriax.agents.starts.Overtime
  - agent.num_envs=8
  - agent.rollout_steps=16
  - agent.minibatches=2
  - agent.hidden=[8,8]
  - level.max_timesteps=24
  - observation.radius=2
  - total_steps=2560
  - checkpoint.every_steps=1280
  - log.every_steps=256
  - eval.every_steps=1280
  - eval.episodes=8
  - devices=1
  - replay.enabled=false
  - wandb.mode=disabled
  - run_dir=tests/data/runs_v3/mingru
seed: 0
num_seeds: 1
total_steps: 2560
run_dir: tests/data/runs_v3/mingru
init_from: null
init_members: best
objective: score
devices: 1
level:
  name: mining
  layout: random
  max_timesteps: 24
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
  starts:
    _target_: factoriax.agents.starts.Overtime
  schedules:
    entropy:
      shape: cosine
  network: null
  network_input: raw
  torso: residual
  hidden:
  - 8
  - 8
  channels:
  - 16
  - 8
  memory: 0
  core:
    _target_: factoriax.agents.networks.MinGRU
    size: 8
    layers: 1
  gated_recall: true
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
  optimizer: muon
  lr: 0.001
  anneal_lr: true
  adam_eps: 1.0e-05
  weight_decay: 0.1
  muon_momentum: 0.95
  max_grad_norm: 0.5
  imitation_weight: 1.0
  imitation_batch: 256
  imitation_examples: 16384
  separate_critic: false
  imitation_steps: 0
  gae_lambda: 0.9
  clip: 0.2
  advantage_floor: 0.0
  entropy: 0.01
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
  each: {}
log:
  every_steps: 256
eval:
  every_steps: 1280
  episodes: 8
  greedy: false
stop:
  target: null
  seconds: null
  measure: null
checkpoint:
  every_steps: 1280
  keep: 2
replay:
  every_steps: null
  enabled: false
wandb:
  mode: disabled
  project: null
  entity: null
  group: null
  tags: []
distributed:
  enabled: false
  coordinator: null
  num_processes: null
  process_id: null
