"""Moves that take a player several ticks, and the path-finding that they need."""
