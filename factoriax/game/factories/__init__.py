"""The factory benchmark: tasks, the score of a blueprint, and entries."""
