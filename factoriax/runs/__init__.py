"""The host side of training: config, loop, checkpoints and tracking."""
