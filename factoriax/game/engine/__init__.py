"""The rules of the game, as pure JAX functions."""
