"""Moved to `blocks`."""

from factoriax.game.engine.rewards.blocks import ItemChoice

__all__ = ["ItemChoice"]
