"""Moved to `sources`."""
