"""The four passes of a phase, and how a tile reaches its neighbours in one."""

import functools
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from factoriax.engine.batching import anywhere, when
from factoriax.engine.constants import STEP, Direction
from factoriax.engine.slots import Slot
from factoriax.engine.state import EnvState
from factoriax.engine.tiles import Tiles, framed


def opposite(direction: Array) -> Array:
    return ((direction - 1) ^ 1) + 1


def is_vertical(direction: Array) -> Array:
    return direction >= int(Direction.UP)


def neighbour(tiles: Tiles, loads: Slot, side: Array, distance: int = 1) -> Slot:
    """For each tile, the load of the tile this far on that side: empty off the map."""
    size, width, step = len(loads.bits), tiles.width, distance * STEP
    frame, margin = framed(loads.bits, distance * width)
    start = jnp.asarray(margin + step @ (1, width))[side]
    shifted = lax.dynamic_slice(frame, [start], [size], allow_negative_indices=False)
    columns = np.arange(size) % width + step[:, :1]
    same_row = np.where((columns >= 0) & (columns < width), 0xFFFF, 0).astype(np.uint16)
    return Slot(shifted & jnp.asarray(same_row)[side])


def send(tiles: Tiles, loads: Slot, towards: Array) -> Slot:
    """Each load, one tile further that way."""
    return neighbour(tiles, loads, opposite(towards))


def has_work(state: EnvState, possible: Array, busy: Callable[[Tiles], Array]) -> Array:
    """Whether some episode of the batch has the machines for a phase, and a busy tile.

    `possible` comes from the counts, so a batch without those machines never reads its maps.
    """
    anywhere_possible = anywhere(possible)
    return lax.cond(
        anywhere_possible,
        lambda: anywhere(possible & busy(state.tiles).any()),
        lambda: anywhere_possible,
    )


def in_four_passes(needed: Array, one_pass: Callable[[Tiles, Array], Tiles], tiles: Tiles) -> Tiles:
    """LEFT, RIGHT, UP, DOWN. Each pass decides from the tiles as the one before left them."""
    first, last = int(Direction.LEFT), int(Direction.DOWN)
    passes = functools.partial(lax.fori_loop, first, last + 1, lambda way, t: one_pass(t, way))
    return when(needed, passes, tiles)
