"""Moved to `rules`."""

from factoriax.game.engine.rules import act, action_mask

__all__ = ["act", "action_mask"]
