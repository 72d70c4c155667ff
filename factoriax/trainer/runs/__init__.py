"""One run on the host. `planning.py` makes its plan, and `training.py` carries that out."""
