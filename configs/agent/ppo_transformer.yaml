# The MLP, followed by a gated Transformer-XL.
core:
  _target_: factoriax.agents.networks.GatedTransformerXL
  size: 64
  layers: 2
  heads: 2
  context: 16
