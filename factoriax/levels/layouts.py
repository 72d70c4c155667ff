"""Drawing layouts under jit: pieces put down one after another on free tiles."""

from factoriax.game.levels.layouts import Layout

__all__ = ["Layout"]
