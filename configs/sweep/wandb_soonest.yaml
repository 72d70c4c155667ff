# For W&B, not for Hydra: wandb sweep configs/sweep/wandb_soonest.yaml, then wandb agent SWEEP_ID
# It looks for the fewest steps to 95% success, and ends the trials that fall behind.
program: factoriax-train
project: factoriax
method: bayes
metric:
  name: objective # a million over those steps, or until then the shortfall from the target
  goal: maximize
early_terminate:
  type: hyperband
  min_iter: 4 # trials are compared after 4, 8 and 16 validations
  eta: 2
parameters:
  agent.lr:
    distribution: log_uniform_values
    min: 0.0003
    max: 0.02
  agent.optimizer:
    values: [adam, adamw, muon]
  agent.num_envs:
    values: [32, 64, 128, 256]
command:
  - ${program}
  - level=deploy_miner
  - objective=steps_to_target
  - ${args_no_hyphens}
