# @package _global_
# The Slurm launcher's code on this machine, to try a sweep first: python train.py sweep=local seed=0,1
defaults:
  - override /hydra/launcher: submitit_local

hydra:
  mode: MULTIRUN
  launcher:
    timeout_min: 10080 # a week, since it includes a job's wait for its GPU
