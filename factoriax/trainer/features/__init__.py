"""Turning observations into what a network reads."""
