# @package _global_
level:
  name: science_tiers
search:
  aim: return
  steps: 2.5e6
cpu_sizes:
  total_steps: 2e6
tuning:
  ppo:
    epochs: 1
    detail_radius: 1
    # `records` pays at once for hoarding ore, and science pays much later.
    # Without these two, some seeds stop feeding the lab, or never go beyond the first tier.
    gae_lambda: 0.95
    entropy: 0.02
