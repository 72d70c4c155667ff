# @package _global_
# Any gymnax environment with discrete actions: level=gymnax level.id=Acrobot-v1
level:
  name: gymnax
  id: CartPole-v1
cpu_sizes:
  total_steps: 5e5
tuning:
  all:
    stagger: false
  ppo:
    hidden: [64, 64]
    separate_critic: true
    epochs: 4
    gae_lambda: 0.95
