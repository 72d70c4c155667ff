"""Small helpers that the game, the trainer and the tools all use."""
