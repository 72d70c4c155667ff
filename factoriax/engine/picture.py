"""The game as pictures: `rgb` for people, and `pixels` for networks."""

from factoriax.game.engine.picture import PIXEL_CELL
from factoriax.game.engine.picture.overview import rgb
from factoriax.game.engine.picture.view import pixels

__all__ = ["PIXEL_CELL", "pixels", "rgb"]
