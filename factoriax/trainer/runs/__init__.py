"""One run on the host, from its settings to its results. `training.py` has the whole path."""
