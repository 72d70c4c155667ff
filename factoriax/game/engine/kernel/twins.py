"""Moved to `platforms`."""

from factoriax.game.engine.platforms import kernel_or_twin

__all__ = ["kernel_or_twin"]
