"""The part of the map that is in sight, drawn from the draft without JAX."""

import bisect
import functools
import math

import numpy as np
from PIL import Image, ImageDraw

from factoriax.game.engine.constants import CRAFTERS, SLOT_CAPACITY, Machine
from factoriax.game.engine.picture.overview import BAR_STEPS, Look, draw_tile
from factoriax.game.engine.picture.pen import picture
from factoriax.game.render.sheet import ACCENT, FAINT
from factoriax.tools.editor.draft import Draft, Spot, Tile

SIDE = 600
_LARGEST = 75  # pixels a tile

Point = tuple[int, int]


def _look(tile: Tile) -> Look:
    """As `looks` finds it in a start state."""
    items = {slot: item for slot, item, _ in tile.slots}
    amount = sum(count for slot, _, count in tile.slots if slot == "buffer")
    if tile.machine in CRAFTERS:
        amount = BAR_STEPS
    elif tile.machine == Machine.PALLET:
        amount = math.ceil(BAR_STEPS * amount / SLOT_CAPACITY[Machine.PALLET])
    return Look(
        block=tile.block,
        lumps=bisect.bisect((1, 3, 10), tile.ore),
        machine=tile.machine,
        direction=tile.facing if tile.machine else 0,
        item=items.get("out", items.get("buffer", 0)),
        amount=amount,
        in0=items.get("in0", 0),
        in1=items.get("in1", 0),
        player=tile.facing + 1 if tile.player else 0,
    )


@functools.lru_cache(maxsize=2048)
def _drawn(look: Look, size: int) -> np.ndarray:
    return np.asarray(picture(size, lambda pen: draw_tile(pen, look)).convert("RGB"))


@functools.lru_cache(maxsize=512)
def strip(tiles: tuple[Tile, ...], size: int) -> np.ndarray:
    """A row of tiles, as `uint8[size, len(tiles) * size, 3]`."""
    drawings = {tile: _drawn(_look(tile), size) for tile in set(tiles)}
    return np.hstack([drawings[tile] for tile in tiles])


class View:
    """Whole tiles, centred in a square of `SIDE` pixels. Points are counted from its corner."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.size = size
        self.scale = self._fitting = min(SIDE // max(size), _LARGEST)
        self.corner = (0, 0)

    @property
    def shown(self) -> tuple[int, int]:
        return min(self.size[0], SIDE // self.scale), min(self.size[1], SIDE // self.scale)

    def point_of(self, spot: Spot) -> Point:
        """The top left of a tile."""
        x, y = (
            (SIDE - shown * self.scale) // 2 + (at - corner) * self.scale
            for at, corner, shown in zip(spot, self.corner, self.shown, strict=True)
        )
        return x, y

    def nearest(self, point: Point) -> Spot:
        x, y = (
            corner + min(max((at - origin) // self.scale, 0), shown - 1)
            for at, origin, corner, shown in zip(
                point, self.point_of(self.corner), self.corner, self.shown, strict=True
            )
        )
        return x, y

    def spot_at(self, point: Point) -> Spot | None:
        x, y = self.point_of(spot := self.nearest(point))
        return spot if 0 <= point[0] - x < self.scale and 0 <= point[1] - y < self.scale else None

    def pan(self, dx: int, dy: int) -> None:
        x, y = (
            min(max(corner + step, 0), size - shown)
            for corner, step, size, shown in zip(
                self.corner, (dx, dy), self.size, self.shown, strict=True
            )
        )
        self.corner = x, y

    def zoom(self, inwards: bool, point: Point) -> None:
        """Keeps the tile at this point where it is, as far as the map's edges allow."""
        x, y = self.nearest(point)
        scale = math.ceil(self.scale * 1.4) if inwards else int(self.scale / 1.4)
        self.scale = min(max(scale, self._fitting), _LARGEST)
        now = self.nearest(point)
        self.pan(x - now[0], y - now[1])

    def picture(self, draft: Draft, marked: Spot | None) -> Image.Image:
        (left, top), (width, height) = self.corner, self.shown
        rows = [strip(row[left : left + width], self.scale) for row in draft.rows[top:][:height]]
        image = Image.new("RGB", (SIDE, SIDE), FAINT)
        image.paste(Image.fromarray(np.vstack(rows)), self.point_of(self.corner))
        if marked is not None:
            x, y = self.point_of(marked)
            box = x - 1, y - 1, x + self.scale, y + self.scale
            ImageDraw.Draw(image).rectangle(box, outline=ACCENT, width=2)
        return image
