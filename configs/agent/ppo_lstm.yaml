# The MLP, followed by an LSTM.
core:
  _target_: factoriax.agents.networks.LSTM
  size: 64
gated_recall: true
