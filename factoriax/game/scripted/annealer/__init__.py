"""A classical solver that anneals a factory's layout, and has the engine mark each one."""
