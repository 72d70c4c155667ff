"""The scalars that a decoder shows a network: counts, and the bearings of tiles.

The bearings say, for each kind of tile in a view, how many there are and where the nearest is.
"""

import functools
from itertools import pairwise
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.game.engine.constants import BlockType, Machine
from factoriax.game.engine.queries import loose_ends, room_to_build
from factoriax.game.engine.tiles import padded
from factoriax.trainer.features.vocabulary import Vocabulary

# A tile has a bit for each of these that its ore, or the count in a slot, has reached.
ORE_STEPS, COUNT_STEPS = (4, 32, 256), (1, 3, 16)
DIGITS = 10  # of an inventory's count in binary

# Each row rises from 0 to 1 between two counts, but for the one that has the magnitude.
_PLAIN_ROWS, _MAGNITUDE_ROW = 3, 2
_ENDS = np.array([(0, 1), (0, 8), (0, 1), *pairwise((8, 32, 64, 96, 128, 256, 384))], np.float32)
RAMP_STARTS, RAMP_SLOPES = _ENDS[:, 0], 1 / (_ENDS[:, 1] - _ENDS[:, 0])


def magnitude(count: Array) -> Array:
    """Return a count's order of magnitude, at a scale that suits a network."""
    return jnp.log1p(count) / 4


def readable(count: Array, ramps: bool = False) -> Array:
    """Return counts as rows: "any", the first few exactly, and the order of magnitude.

    A logarithm alone hardly tells 90 from 100, so `ramps` cover such counts of items.
    """
    rows, count = np.arange(len(_ENDS) if ramps else _PLAIN_ROWS)[:, None], jnp.float32(count)
    rising = jnp.clip((count - RAMP_STARTS[rows]) * RAMP_SLOPES[rows], 0, 1)
    return jnp.where(rows == _MAGNITUDE_ROW, magnitude(count), rising)


Planes = dict[str, Array]  # the observation's channels as whole numbers, each `[H, W]`

_PARTS = 8


class Bearings(NamedTuple):
    number: Array  # [kinds]
    offset: Array  # [2, kinds]: dx and dy from the player; both 0 if there is none to go to


class Kind(NamedTuple):
    """A kind of tile. Its code is the block, machine or item that its name is about, if any."""

    name: str
    code: int = 0


STATES = ("stocked", "fed", "starved", "loose_end")


def kinds_of(vocabulary: Vocabulary, x_ray: bool) -> list[list[Kind]]:
    """Return the kinds that a view tells apart, in layers. A tile is of at most one in each."""
    machines, crafts = vocabulary.machines, x_ray and bool(vocabulary.crafters)
    blocks = [block for block in vocabulary.blocks if block != BlockType.OUT_OF_BOUNDS]
    ground = [Kind("open", block) for block in blocks]
    if machines:
        ground += [*(Kind("covered", block) for block in blocks), Kind("room")]
    shown = x_ray and bool(machines), crafts, crafts, Machine.CONVEYOR_BELT in machines
    layers = (
        ground,
        [Kind("machine", machine) for machine in machines],
        [Kind(name) for name, is_shown in zip(STATES, shown, strict=True) if is_shown],
        # So that the machine that is making one thing can be found again.
        [Kind("first_input", item) for item in vocabulary.items if crafts],
    )
    return [layer for layer in layers if layer]


def layers_of(planes: Planes, vocabulary: Vocabulary) -> list[list[Array]]:
    """Return the flags of the tiles of each kind."""
    block, machine = planes["block"], planes["machine"]

    def flags(kind: Kind) -> Array:
        match kind.name:
            case "open" | "covered":  # by a machine
                return (block == kind.code) & ((machine > 0) == (kind.name == "covered"))
            case "room":
                return room_to_build(block, machine)
            case "machine":
                return machine == kind.code
            case "stocked":
                return planes["count2"] > 0
            case "fed" | "starved":
                idle = vocabulary.is_crafter(machine) & (planes["item2"] == 0)
                return idle & ((planes["count0"] + planes["count1"] > 0) == (kind.name == "fed"))
            case "loose_end":
                return loose_ends(machine, planes["direction"])
            case _:
                return planes["item0"] == kind.code

    return [list(map(flags, layer)) for layer in kinds_of(vocabulary, "item0" in planes)]


def bearings(layers: list[list[Array]], x: Array, y: Array, step: Array) -> Bearings:
    """Return the bearings of each kind in `layers`, for a player at `(x, y)`.

    `step` leads from the player to the tile in front, which counts as the nearest of all.
    """
    rows, columns = np.indices(layers[0][0].shape, np.int32).reshape(2, -1)
    dx, dy = columns - x, rows - y
    distance = jnp.abs(dx) + jnp.abs(dy)
    # A player acts on the tile in front, and never on its own.
    rank = jnp.where((dx == step[0]) & (dy == step[1]), 0, jnp.where(distance == 0, 1023, distance))
    # The least of these numbers is the nearest tile, and also spells out where that is.
    places = _in_parts(rank << 20 | (dy + 512) << 10 | (dx + 512))
    counts, nearest = [], []
    for word, size in _words(layers):
        bits = np.uint32(1) << np.arange(size, dtype=np.uint32)[:, None]
        flags = [part & bits > 0 for part in _in_parts(word)]
        counts.append(functools.reduce(jnp.add, (f.astype(jnp.int32) for f in flags)).sum(axis=1))
        found = (jnp.where(f, part, 2**31 - 1) for f, part in zip(flags, places, strict=True))
        nearest.append(functools.reduce(jnp.minimum, found).min(axis=1))
    count, place = jnp.concatenate(counts), jnp.concatenate(nearest)
    offset = (jnp.stack([place, place >> 10], axis=0) & 1023) - 512
    return Bearings(count, jnp.where(count > 0, offset, 0))


def _words(layers: list[list[Array]]) -> list[tuple[Array, int]]:
    """Return words that have a bit for each kind on each tile, with how many bits each one uses."""
    sizes = np.cumsum([0, *map(len, layers)])
    words = []
    for first in range(0, sizes[-1], 32):
        word = jnp.zeros(layers[0][0].shape, jnp.uint32)
        for start, layer in zip(sizes, layers, strict=False):
            of_layer = jnp.zeros_like(word)
            for bit, flags in enumerate(layer, start - first):
                of_layer = jnp.where(flags, np.uint32(1 << bit if 0 <= bit < 32 else 0), of_layer)
            word |= of_layer
        words.append((word.ravel(), min(32, sizes[-1] - first)))
    return words


def _in_parts(plane: Array) -> list[Array]:
    """Cut a plane into equal parts, padded with zeros.

    A CPU combines the parts with vector instructions, which makes a reduction eight times as fast.
    """
    frame, margin = padded(plane, _PARTS)
    size = -(-len(plane) // _PARTS)
    return [frame[margin + part * size :][:size] for part in range(_PARTS)]


def ways(offset: Array) -> Array:
    """Turn offsets to tiles into features that say which way to walk.

    Args:
        offset: `[..., 2, kinds]`, the x and y from the player. Both are 0 where there is no such
            tile.

    Returns:
        `float32[..., 12, kinds]`. For each axis, five rows are the offset in one-hot form, clipped
            to two tiles either way, and a sixth is the offset divided by 8.
    """
    seen = (offset[..., :1, :] != 0) | (offset[..., 1:, :] != 0)
    near, axis = np.repeat(np.arange(-2, 4), 2)[:, None], np.arange(12)[:, None] % 2
    each = jnp.where(axis == 0, offset[..., :1, :], offset[..., 1:, :])
    return jnp.where(near <= 2, (jnp.clip(each, -2, 2) == near) & seen, each / 8).astype(
        jnp.float32
    )
