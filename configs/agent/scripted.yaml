# Evaluates the level's scripted player.
kind: scripted
