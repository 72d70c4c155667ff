"""Moved to `rewards`."""

from factoriax.game.engine.rewards import reward_bounds

__all__ = ["reward_bounds"]
