"""Keeping what was traced, compiled or laid out, for later commands."""
