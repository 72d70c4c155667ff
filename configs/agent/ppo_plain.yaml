# The textbook baseline: separate 64x64 tanh networks on the raw floats, with no mask.
hidden: [64, 64]
activation: tanh
separate_critic: true
decode: false
action_mask: false
lr: 2e-3 # the usual 2.5e-4 is too slow with minibatches of 4,096 samples
gamma: 0.99
gae_lambda: 0.95
entropy: 0.01
rollout_steps: 128
minibatches: 4
epochs: 4
