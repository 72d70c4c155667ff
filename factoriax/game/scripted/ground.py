"""Where a machine can stand without getting in the way. Planes are flat, as in `Tiles`."""

import jax.numpy as jnp
from jax import Array

from factoriax.game.engine.constants import Machine
from factoriax.game.engine.tiles import Tiles

# (dx, dy) clockwise from above, so that sides have even places and corners odd ones.
_RING = ((0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1))


def _ring(tiles: Tiles, plane: Array) -> list[Array]:
    """The plane as seen at each tile's eight neighbours; false off the map."""
    height, width = tiles.height, tiles.width
    padded = jnp.pad(plane.reshape(height, width), 1)
    return [padded[1 + dy :, 1 + dx :][:height, :width].ravel() for dx, dy in _RING]


def beside(tiles: Tiles, plane: Array) -> Array:
    """The tiles that share a side with one of these."""
    above, right, below, left = _ring(tiles, plane)[::2]
    return above | right | below | left


def around(tiles: Tiles, plane: Array) -> Array:
    """The tiles that share a side or a corner with one of these."""
    return sum(_ring(tiles, plane), start=jnp.bool_(False))


def bare(tiles: Tiles) -> Array:
    """Dirt with no machine on it."""
    return tiles.is_land & ~tiles.is_ore & tiles.holds(Machine.NONE)


def apart(tiles: Tiles) -> Array:
    """Bare tiles that touch no machine: one put there closes no path, and trades with none."""
    return bare(tiles) & ~around(tiles, ~tiles.holds(Machine.NONE))


def avoidable(tiles: Tiles) -> Array:
    """The tiles whose walkable sides stay joined, round the corners, if the tile is closed."""
    ring = _ring(tiles, tiles.is_walkable)
    # Each run of joined sides ends at exactly one side, going clockwise.
    ends = (ring[i] & ~(ring[i + 1] & ring[(i + 2) % 8]) for i in range(0, 8, 2))
    return jnp.asarray(sum(end.astype(jnp.uint8) for end in ends)) <= 1
