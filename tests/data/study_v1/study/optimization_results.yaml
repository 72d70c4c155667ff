name: optuna
best_params:
  agent.entropy: 0.02693883019285411
  agent.gae_lambda: 0.8687737453000602
  agent.lr: 0.0012520653814999472
best_value: 1.7362775864618002e-08
