"""Sets of tiles as the bits of one integer, so that a wave crosses a whole map in a few shifts."""

import functools
import random
from collections.abc import Iterator

import numpy as np

from factoriax.game.engine.constants import Direction

_GUARD_ROWS = 2


class Grid:
    """A tile is the number of its bit. Unused bits lie between the rows, and above the first."""

    def __init__(self, side: int) -> None:
        self.side, self.stride = side, side + 1
        self.steps = dict(zip(map(int, Direction), (-1, 1, -self.stride, self.stride), strict=True))
        self.tiles = [self.tile(x, y) for y, x in np.ndindex(side, side)]
        self.all = sum(1 << tile for tile in self.tiles)
        self.index = {tile: index for index, tile in enumerate(self.tiles)}

    def tile(self, x: int, y: int) -> int:
        return (int(y) + _GUARD_ROWS) * self.stride + int(x)

    def position(self, tile: int) -> tuple[int, int]:
        y, x = divmod(self.index[tile], self.side)
        return x, y

    def where(self, plane: np.ndarray) -> int:
        wide = np.zeros((self.side + _GUARD_ROWS, self.stride), bool)
        wide[_GUARD_ROWS:, :-1] = plane
        return int.from_bytes(np.packbits(wide, bitorder="little").tobytes(), "little")

    def indices(self, bits: int) -> list[int]:
        return [self.index[tile] for tile in members(bits)]

    def beside(self, bits: int) -> int:
        return (bits << 1 | bits >> 1 | bits << self.stride | bits >> self.stride) & self.all

    def inside(self, bits: int) -> int:
        """The tiles whose eight neighbours are in the set too."""
        rows = bits & bits << 1 & bits >> 1
        return rows & rows << self.stride & rows >> self.stride

    def any_of(self, rng: random.Random, bits: int) -> int:
        if bits.bit_count() < self.side:
            return rng.choice(members(bits))
        while not bits >> (tile := rng.choice(self.tiles)) & 1:
            pass
        return tile

    def waves(self, start: int, passable: int) -> Iterator[int]:
        """The tiles at 0, 1, 2 ... steps from the start."""
        while start:
            yield start
            passable &= ~start
            start = self.beside(start) & passable


grid_of = functools.cache(Grid)


def members(bits: int) -> list[int]:
    found = []
    while bits:
        found.append((bits & -bits).bit_length() - 1)
        bits &= bits - 1
    return found


def shifted(bits: int, step: int) -> int:
    return bits << step if step > 0 else bits >> -step
