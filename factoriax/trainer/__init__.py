"""The trainer: from the words of a command to a compiled loop and a stored run."""
