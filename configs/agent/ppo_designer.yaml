# For blueprints: it imitates the tasks' own solutions briefly, and then improves on them by PPO.
outlook: true
imitation_steps: 6e5
epochs: 1
gae_lambda: 0.95
