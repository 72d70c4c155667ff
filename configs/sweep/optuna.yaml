# @package _global_
# An Optuna study (the optuna extra) that maximises `objective`: python train.py sweep=optuna
defaults:
  - override /hydra/sweeper: optuna

hydra:
  mode: MULTIRUN
  sweeper:
    direction: maximize
    study_name: factoriax
    n_trials: 20
    n_jobs: 1
    max_failure_rate: 1.0 # a failed trial is recorded, and the study goes on
    sampler:
      seed: 0 # in a stored study, each trial is drawn from this and its own number
    params:
      agent.lr: tag(log, interval(1e-4, 1e-2))
      agent.entropy: tag(log, interval(1e-3, 1e-1))
      agent.gae_lambda: interval(0.7, 0.98)
