defaults:
  - train
  - _self_
  - override level: mining

agent:
  network_input: decoded # what our MLP reads, and not the raw floats
  network:
    _target_: own_network.ResidualMLP
    width: 64
    blocks: 2
