# The MLP, followed by a LSTM.
core:
  _target_: factoriax.agents.networks.LSTM
  size: 64
