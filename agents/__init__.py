"""Agents: pure and jittable. Everything that touches the host is in `run` and `commands`."""
