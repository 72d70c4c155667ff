"""An open map of any size, with lakes and all six ores drawn from smooth noise."""

from factoriax.game.levels.open_world import open_world

__all__ = ["open_world"]
