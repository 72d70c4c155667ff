"""Moved to `queries`."""

from factoriax.game.engine.queries import loose_ends, room_to_build

__all__ = ["loose_ends", "room_to_build"]
