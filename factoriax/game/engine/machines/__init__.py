"""The machines' phases of a tick, one module for each."""
