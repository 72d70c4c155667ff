# For a blueprint: no worked-out features, and a logit for every action from a head for each tile.
network:
  _target_: factoriax.agents.networks.TileHead
  channels: 16
  layers: 5
  side: null
epochs: 1
minibatches: 32
lr: 4e-3
entropy: 0.003
