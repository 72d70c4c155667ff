# An example of a combined reward, for fill_pallet: see docs/designing-a-reward.md.
terms:
  pallet_filling: 1.0
  mining:
    reward: sparse_mining
    weight: 0.2
  wall_hit_cost:
    cost: 0.05
