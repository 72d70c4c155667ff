"""The four passes of a phase, one for each way, and how a tile reaches its neighbours in one."""

from collections.abc import Callable, Sequence

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from factoriax.game.engine.constants import STEP, WAYS, Machine, opposite
from factoriax.game.engine.slots import Slot
from factoriax.game.engine.tiles import Tiles, shifted


def facing(tiles: Tiles, kind: Machine, *ways: int) -> Array:
    """The machines of this kind that face one of these ways."""
    return jnp.any(jnp.stack([tiles.label >> 4 == kind | way << 4 for way in ways]), axis=0)


def neighbour(tiles: Tiles, loads: Slot, side: int, distance: int = 1) -> Slot:
    """For each tile, the load this far on that side, or none off the map."""
    return Slot(shifted(loads.bits, tiles.width, *(distance * STEP[side]).tolist()))


def push(
    tiles: Tiles,
    slot: Slot,
    most: Callable[[int], ArrayLike],
    takes: Callable[[int], ArrayLike],
    ways: Sequence[int] = WAYS,
) -> Slot:
    """The plane of slots after these passes. Each decides from what the one before left.

    In a pass, a tile offers up to `most(way)` items, and one that `takes(way)` takes what fits.
    """
    for way in ways:
        offer = neighbour(tiles, slot.at_most(most(way)), opposite(way))
        taken = slot.accepts(offer, tiles.capacity).where(takes(way))
        slot = slot.minus(neighbour(tiles, taken, way)).plus(taken)
    return slot
