# @package _global_
# One Slurm job for each setting (the slurm extra): python train.py sweep=slurm seed=0,1,2
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  mode: MULTIRUN
  launcher:
    partition: null
    timeout_min: 240
    gpus_per_node: 1
    cpus_per_task: 4
    mem_gb: 16
    # This long before its time is up, a job saves, is queued again, and later resumes.
    signal_delay_s: 120
    max_num_timeout: 20
