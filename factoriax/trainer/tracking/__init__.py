"""Showing a run's progress: in the terminal, in W&B and as curves."""
