# The MLP, followed by a MinGRU.
core:
  _target_: factoriax.agents.networks.MinGRU
  size: 64
  layers: 1
gated_recall: true
lr: 1e-3 # at twice this, it sometimes solves memory_corridor and then loses it for a while
