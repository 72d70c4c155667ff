# For blueprints: it imitates the tasks' own solutions briefly, and then improves on them by PPO.
outlook: true
hidden: [128, 128, 128]
imitation_steps: 6e5
epochs: 1
minibatches: 16
gae_lambda: 0.95
lr: 1.5e-3
