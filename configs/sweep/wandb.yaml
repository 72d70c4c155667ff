# For W&B, not for Hydra: wandb sweep configs/sweep/wandb.yaml, then wandb agent SWEEP_ID
program: factoriax-train
project: factoriax
method: bayes
metric:
  name: objective # the run's `objective` so far, which is always a number to maximise
  goal: maximize
parameters:
  agent.lr:
    distribution: log_uniform_values
    min: 0.0001
    max: 0.01
  agent.entropy:
    values: [0.003, 0.01, 0.03]
command:
  - ${program}
  - level=fill_pallet
  - ${args_no_hyphens}
