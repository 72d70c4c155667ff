"""Flat outlined shapes on a square of 32 units, at any size in pixels."""

import dataclasses
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from factoriax.game.engine.constants import Direction
from factoriax.game.engine.picture.colours import INK, Colour

if TYPE_CHECKING:
    from PIL import Image, ImageDraw

UNITS = 32
_MIDDLE = complex(UNITS / 2, UNITS / 2)
TURN: dict[int, complex] = {Direction.LEFT: -1, Direction.UP: -1j, Direction.DOWN: 1j}


@dataclasses.dataclass(frozen=True)
class Pen:
    """Points are runs of `x, y`. One lands on the pixel `origin + scale * (x + iy)`."""

    draw: "ImageDraw.ImageDraw"
    scale: complex
    origin: complex = 0
    edge: float = 1.0  # the width of an outline, in units

    def inset(self, x: float, y: float, side: float) -> "Pen":
        """A pen whose whole square is this smaller one, given by its centre."""
        shrink = side / UNITS
        origin = self.origin + self.scale * (complex(x, y) - _MIDDLE * shrink)
        return Pen(self.draw, self.scale * shrink, origin, self.edge / shrink**0.75)

    def facing(self, direction: int) -> "Pen":
        """A pen that turns what is drawn facing right to face this way."""
        scale = self.scale * TURN.get(direction, 1)
        return Pen(self.draw, scale, self.origin + _MIDDLE * (self.scale - scale), self.edge)

    def _pixels(self, *run: float) -> list[tuple[float, float]]:
        points = (complex(x, y) for x, y in zip(run[::2], run[1::2], strict=True))
        return [(p.real, p.imag) for p in (self.origin + self.scale * point for point in points)]

    def line(self, colour: Colour, width: float, *run: float) -> None:
        points, thickness = self._pixels(*run), width * abs(self.scale)
        self.draw.line(points, colour, round(thickness))
        half = max(0.0, thickness / 2 - 0.5)
        for x, y in points:
            self.draw.ellipse((x - half, y - half, x + half, y + half), colour)

    def shape(self, colour: Colour, *run: float, outline: bool = True) -> None:
        self.draw.polygon(self._pixels(*run), colour)
        if outline:
            self.line(INK, self.edge, *run, *run[:2])

    def box(
        self, colour: Colour, x0: float, y0: float, x1: float, y1: float, outline: bool = True
    ) -> None:
        self.shape(colour, x0, y0, x1, y0, x1, y1, x0, y1, outline=outline)

    def disc(self, colour: Colour, x: float, y: float, radius: float, outline: bool = True) -> None:
        self.shape(colour, *ring(x, y, *[radius] * 32), outline=outline)


def ring(x: float, y: float, *radii: float) -> list[float]:
    """Points at equal angles around a centre, one for each radius."""
    run = []
    for index, radius in enumerate(radii):
        angle = math.tau * (index + 0.5) / len(radii)
        run += [x + radius * math.cos(angle), y + radius * math.sin(angle)]
    return run


def picture(size: int, paint: Callable[[Pen], None]) -> "Image.Image":
    """Return a square RGBA picture, drawn larger and scaled down to smooth its edges."""
    from PIL import Image, ImageDraw  # an environment that draws nothing does without Pillow

    factor = math.ceil(192 / size)
    image = Image.new("RGBA", (size * factor, size * factor))
    paint(Pen(ImageDraw.Draw(image), size * factor / UNITS))
    return image.reduce(factor)
