"""Recorded episodes, and what happened in them."""
