"""Making new tasks: a random map, and a factory that is laid on it."""
