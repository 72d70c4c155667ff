"""Random places for pieces on a given map, which wall nothing in.

Pieces go down one after another, each on any place that is still allowed. That can come to a dead
end, and a generator cannot try again. So the host first finds a few layouts by the same rules,
which proves that the pieces fit, and a draw that comes to a dead end takes one of those.
"""

import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from factoriax.errors import InputError
from factoriax.game.engine.constants import BlockType, Machine

_SIDES = ((-1, 0), (1, 0), (0, -1), (0, 1))
_SPARES = 16
_TRIES = 4, 200  # the fewest and the most that the host makes
_EFFORT = 2**22  # that it spends on them, in tiles times pieces
_SMALL_MAP = 1024  # tiles; a smaller one takes as long


@dataclasses.dataclass(frozen=True, order=True)
class Shape:
    """All that matters of a piece while its place is drawn."""

    size: int
    solid: bool  # nobody can walk on it
    machine: bool  # solid, and a player must be able to stand beside it

    @classmethod
    def of(cls, size: int, block: int, machine: int) -> "Shape":
        built = machine not in (Machine.NONE, Machine.CONVEYOR_BELT)
        return cls(size, built or block == BlockType.WATER, built)


class _Board(NamedTuple):
    """Planes of `[H, W]`, from NumPy or from JAX."""

    free: Any
    walkable: Any  # all joined up
    machines: Any  # solid ones
    numbers: Any  # of the pieces, from 1
    stuck: Any  # whether some piece found no place


@dataclasses.dataclass(frozen=True, eq=False)
class Scatter:
    shapes: tuple[Shape, ...]
    free: np.ndarray
    walkable: np.ndarray
    machines: np.ndarray
    spares: tuple[np.ndarray, ...] = ()

    def draw(self, key: Array) -> Array:
        """`int32[H, W]`: on each tile the number of its piece, from 1, or 0."""
        draws = jax.random.uniform(key, (len(self.shapes) + 1,), jnp.float32)
        board = jax.tree.map(jnp.asarray, self._empty())
        for shape, numbers in self._groups():

            def put(board: _Board, number: Array, shape: Shape = shape) -> tuple[_Board, None]:
                return _put(jnp, board, shape, number, draws[number]), None

            board = lax.scan(put, board, jnp.array(numbers, jnp.int32))[0]
        spare = jnp.asarray(np.stack(self.spares))[_below(jnp, len(self.spares), draws[0])]
        return jnp.where(board.stuck, spare, board.numbers)

    def attempt(self, draws: np.ndarray) -> np.ndarray | None:
        """`draw` on the host, or None at a dead end."""
        board = self._empty()
        for shape, numbers in self._groups():
            for number in numbers:
                if (board := _put(np, board, shape, number, draws[number - 1])).stuck:
                    return None
        return np.asarray(board.numbers, np.int32)

    def _empty(self) -> _Board:
        numbers = np.zeros(self.free.shape, np.int32)
        return _Board(self.free, self.walkable, self.machines, numbers, np.False_)

    def _groups(self) -> list[tuple[Shape, list[int]]]:
        """The numbers of the pieces of each shape. Those that are hardest to fit come first."""
        return [
            (shape, [number for number, own in enumerate(self.shapes, 1) if own == shape])
            for shape in sorted(set(self.shapes), reverse=True)
        ]


def plan_scatter(
    block: np.ndarray,
    machine: np.ndarray,
    players: Sequence[tuple[int, int]],
    shapes: Sequence[Shape],
) -> Scatter:
    """For a map with players at these `(x, y)`. Refuses pieces that do not fit."""
    machines = ~np.isin(machine, (Machine.NONE, Machine.CONVEYOR_BELT))
    free = (block == BlockType.DIRT) & (machine == Machine.NONE)
    for x, y in players:
        free[y, x] = False
    regions = _regions((block != BlockType.WATER) & ~machines)
    if players:
        home = regions[players[0][::-1]]
    else:
        home = 1 + np.bincount(regions[free], minlength=2)[1:].argmax()
    plan = Scatter(tuple(shapes), free & (regions == home), regions == home, machines)
    needed, room = sum(shape.size**2 for shape in shapes), int(plan.free.sum())
    if needed > room:
        raise InputError(
            f"The pieces do not fit: they need {needed:,} tiles, and the map has {room:,} of bare "
            "dirt that the player can walk to."
        )
    tries = np.clip(_EFFORT // (len(shapes) * max(block.size, _SMALL_MAP)), *_TRIES)
    draws = np.random.default_rng(0).random((tries, len(shapes)))
    # Packed from either corner, pieces fit where chance would hardly find a way.
    attempts = map(plan.attempt, [*draws, np.zeros(len(shapes)), np.ones(len(shapes))])
    spares = tuple(itertools.islice((found for found in attempts if found is not None), _SPARES))
    if not spares:
        raise InputError(
            "The pieces do not fit: no layout was found that has room for each and walls nothing "
            "in. Use fewer or smaller pieces, or a more open map."
        )
    return dataclasses.replace(plan, spares=spares)


def _regions(walkable: np.ndarray) -> np.ndarray:
    """A number from 1 for each set of tiles that a player can walk between, and 0 elsewhere."""
    regions, number = np.zeros(walkable.shape, np.int32), 0
    tiles = [(y, x) for y, x in np.argwhere(walkable).tolist()]
    unseen = set(tiles)
    for first in tiles:
        queue, number = [first], number + (first in unseen)
        while queue:
            if (tile := queue.pop()) in unseen:
                unseen.remove(tile)
                regions[tile] = number
                queue += [(tile[0] + dy, tile[1] + dx) for dy, dx in _SIDES]
    return regions


def _put(xp: Any, board: _Board, shape: Shape, number: Any, draw: Any) -> _Board:
    """With one more piece, on one of the allowed places drawn uniformly."""
    ranks = xp.cumsum(_allowed(xp, board, shape).ravel(), dtype=xp.int32)
    corner = xp.sum(ranks <= _below(xp, ranks[-1], draw), dtype=xp.int32)
    height, width = board.free.shape
    dy = np.arange(height, dtype=np.int32)[:, None] - corner // width
    dx = np.arange(width, dtype=np.int32) - corner % width
    area = (dy >= 0) & (dy < shape.size) & (dx >= 0) & (dx < shape.size)
    return _Board(
        free=board.free & ~area,
        walkable=board.walkable & ~area if shape.solid else board.walkable,
        machines=board.machines | area if shape.machine else board.machines,
        numbers=xp.where(area, number, board.numbers),
        stuck=board.stuck | (ranks[-1] == 0),
    )


def _below(xp: Any, limit: Any, draw: Any) -> Any:
    return xp.minimum((draw * limit).astype(xp.int32), limit - 1)


def _allowed(xp: Any, board: _Board, shape: Shape) -> Any:
    """Where the piece's top-left corner may go."""
    free, size = board.free, shape.size
    if shape.solid:  # it may not take the last tile from which a machine is reached
        walkable = _shifter(xp, board.walkable, 1)
        ways = sum(walkable(*side).astype(xp.int8) for side in _SIDES)
        cornered = _shifter(xp, board.machines & (ways == 1), 1)
        free = free & _every(~cornered(*side) for side in _SIDES)
    across = _shifter(xp, free, size)
    down = _shifter(xp, _every(across(0, dx) for dx in range(size)), size)
    fits = _every(down(dy, 0) for dy in range(size))
    return fits & _has_way_round(xp, board.walkable, size) if shape.solid else fits


def _has_way_round(xp: Any, walkable: Any, size: int) -> Any:
    """Whether a square has walkable tiles beside it, all in one stretch of the ring around it.

    Any walk that crossed the square can then go round it.
    """
    at, edge = _shifter(xp, walkable, size), range(-1, size)
    ring = [
        *(at(-1, i) for i in edge),
        *(at(i, size) for i in edge),
        *(at(size, size - 1 - i) for i in edge),
        *(at(size - 1 - i, -1) for i in edge),
    ]
    for corner in range(0, len(ring), size + 1):  # it only matters as a link between two sides
        ring[corner] = ring[corner] & ring[corner - 1] & ring[corner + 1]
    stretches = sum((tile & ~ring[i - 1]).astype(xp.int8) for i, tile in enumerate(ring))
    return (stretches == 1) | _every(ring)


def _shifter(xp: Any, plane: Any, reach: int) -> Callable[[int, int], Any]:
    """A function that gives each tile the value `(dy, dx)` away, which is false off the map."""
    padded, (height, width) = xp.pad(plane, reach), plane.shape
    return lambda dy, dx: padded[reach + dy : reach + dy + height, reach + dx : reach + dx + width]


def _every(planes: Iterable[Any]) -> Any:
    return functools.reduce(operator.and_, planes)
