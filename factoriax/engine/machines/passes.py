"""The four passes of a phase, and how a tile reaches its neighbours in one."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from factoriax.engine.batching import anywhere
from factoriax.engine.constants import STEP, Direction, Machine
from factoriax.engine.slots import Slot
from factoriax.engine.state import EnvState
from factoriax.engine.tiles import Tiles

# XLA's CPU compiler copies a concatenation this long as a block. A shorter one, or a pad, it fuses
# into its neighbours, which then lose their vector instructions and recompute earlier passes.
_UNFUSED_LENGTH = 128


def opposite(direction: Array) -> Array:
    return ((direction - 1) ^ 1) + 1


def is_vertical(direction: Array) -> Array:
    return direction >= int(Direction.UP)


def neighbour(tiles: Tiles, loads: Slot, side: Array) -> Slot:
    """For each tile, the load of its neighbour on that side: empty at the edge of the map."""
    size, width = len(loads.bits), tiles.width
    margin = jnp.zeros(max(width, (_UNFUSED_LENGTH - size + 1) // 2), jnp.uint16)
    framed = lax.optimization_barrier(jnp.concatenate([margin, loads.bits, margin]))
    start = jnp.asarray(len(margin) + STEP @ (1, width))[side]
    shifted = lax.dynamic_slice(framed, [start], [size], allow_negative_indices=False)
    columns = np.arange(size) % width + STEP[:, :1]
    same_row = np.where((columns >= 0) & (columns < width), 0xFFFF, 0).astype(np.uint16)
    return Slot(shifted & jnp.asarray(same_row)[side])


def send(tiles: Tiles, loads: Slot, towards: Array) -> Slot:
    """Each load, one tile further that way."""
    return neighbour(tiles, loads, opposite(towards))


def has_work(state: EnvState, kinds: tuple[Machine, ...], busy: Callable[[Tiles], Array]) -> Array:
    """Whether a phase could change any episode of the batch.

    The counts answer first, so a batch without such machines never reads its map.
    """
    present = anywhere(sum(state.machine_counts[kind] for kind in kinds) > 0)
    return lax.cond(
        present,
        lambda tiles: anywhere(tiles.holds(*kinds) & busy(tiles)),
        lambda _: jnp.bool_(False),
        state.tiles,
    )


def in_four_passes(needed: Array, one_pass: Callable[[Tiles, Array], Tiles], tiles: Tiles) -> Tiles:
    """LEFT, RIGHT, UP, DOWN. Each pass decides from the tiles as the one before left them."""
    last = jnp.where(needed, int(Direction.DOWN), 0)
    return lax.fori_loop(int(Direction.LEFT), last + 1, lambda way, t: one_pass(t, way), tiles)
