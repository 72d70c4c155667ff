# The MLP, followed by a GRU.
memory: 64
gated_recall: true
