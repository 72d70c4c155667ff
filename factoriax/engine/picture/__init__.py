"""The game as pictures: `rgb` for people, and `pixels` for networks."""

from factoriax.engine.picture.overview import rgb
from factoriax.engine.picture.view import PIXEL_CELL, pixels

__all__ = ["PIXEL_CELL", "pixels", "rgb"]
