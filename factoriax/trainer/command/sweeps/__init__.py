"""What the training command adds to the sweepers and launchers of Hydra."""
