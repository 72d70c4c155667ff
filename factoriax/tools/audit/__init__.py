"""Searching a reward for loops that pay."""
