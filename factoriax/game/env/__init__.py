"""Environments: a level, a reward and an observation behind `reset` and `step`."""
