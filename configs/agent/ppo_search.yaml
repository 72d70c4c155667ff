# @package _global_
# A search finds solutions, and a network that acts by skills learns to imitate them.
skills: true
agent:
  curriculum:
    source: search
    threshold: 0
  imitation_steps: 1e12 # throughout
  digits: true
  hidden: [192, 128]
  detail_radius: 1
  gamma: 0.999
  rollout_steps: 4
  minibatches: 4
  epochs: 32
  lr: 3e-3
  adam_eps: 1e-8
cpu_sizes:
  num_envs: 16
  total_steps: 2048
