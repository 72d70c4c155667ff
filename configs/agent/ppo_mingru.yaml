# The MLP, followed by a MinGRU.
core:
  _target_: factoriax.agents.networks.MinGRU
  size: 64
  layers: 1
gated_recall: true
