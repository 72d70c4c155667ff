# For a blueprint: no worked-out features, and a logit for every action from a head for each tile.
network:
  _target_: factoriax.agents.networks.TileHead
  channels: 32
  layers: 6
  side: null
epochs: 1
minibatches: 16
entropy: 0.003
