"""The game as pictures: `rgb` for people, and `pixels` for networks."""

from factoriax.game.engine.picture.overview import rgb
from factoriax.game.engine.picture.view import PIXEL_CELL, pixels

__all__ = ["PIXEL_CELL", "pixels", "rgb"]
