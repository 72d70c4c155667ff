"""Moved to `rules`."""

from factoriax.game.engine.rules import act_in_turn, as_seen_by, turn_order

__all__ = ["act_in_turn", "as_seen_by", "turn_order"]
