# The MLP, followed by a GRU.
memory: 64
