"""The training command, and the sweeps that it launches."""
