"""From Hydra's config and the command's overrides to checked settings."""
