# @package _global_
# Hydra's own multirun, one job after another: python train.py sweep=grid
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      agent.num_envs: 64,128
      observation: superficial_local,x_ray_local
