# @package _global_
# Any NAVIX environment: level=navix level.id=Navix-Empty-8x8-v0
level:
  name: navix
  id: Navix-DoorKey-5x5-v0
cpu_sizes:
  total_steps: 5e5
tuning:
  all:
    stagger: false
  ppo:
    gae_lambda: 0.95
