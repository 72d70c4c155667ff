# The MLP, followed by a gated Transformer-XL.
core:
  _target_: factoriax.agents.networks.GatedTransformerXL
  size: 32
  layers: 1
  heads: 2
  context: 16
# Without these two, it often solves memory_corridor and then loses it again.
advantage_floor: 0.2
adam_eps: 5e-4
lr: 3e-3
entropy: 0.03
