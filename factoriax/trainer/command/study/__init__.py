"""`sweep=optuna`: an Optuna study whose trials are runs. Begin reading at `worker.py`.

Hydra's own Optuna sweeper can neither prune nor train trials side by side. So Hydra launches each
worker as one job of a plain sweep, and the worker asks the study for its trials.
"""
