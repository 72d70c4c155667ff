"""Moved to `twin.handling`."""

from factoriax.game.engine.twin.handling import craft

__all__ = ["craft"]
