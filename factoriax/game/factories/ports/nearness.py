"""How many belts a line would need from each tile to the nearest of some sources.

A plane holds *nearness*, which is `FAR` less that distance, so the zeros off the map are far away.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.game.engine.kernel import entries
from factoriax.game.engine.platforms import kernel_or_twin
from factoriax.game.factories.ports.geometry import AHEAD, NUM_PORTS, TURNS, neighbours

FAR = 100  # the distance of a tile that no line can reach
_CROSSING_COST = 4  # in belts


def costs_of(free: Array, crossable: Array) -> Array:
    """Return `uint8[2, tiles]`: what it costs a horizontal and a vertical line to pass a tile."""
    return jnp.where(free, 1, jnp.where(crossable, _CROSSING_COST, FAR)).astype(np.uint8)


def nearness_to(sources: Array, costs: Array, side: int) -> Array:
    """Return `uint8[tiles]`: each tile's nearness to the flagged ones."""
    near, sweeps = sources * np.uint8(FAR), side * 8 // 5
    return kernel_or_twin(entries.nearness, _twin, near, costs, side=side, sweeps=sweeps)


def _twin(near: Array, costs: Array, side: int, sweeps: int) -> Array:
    def sweep(_: Array, near: Array) -> Array:
        left, right, up, down = neighbours(near, side)
        around = jnp.stack([jnp.maximum(left, right), jnp.maximum(up, down)])
        return jnp.maximum(near, (jnp.maximum(around, costs) - costs).max(axis=0))

    swept: Array = jax.lax.fori_loop(0, sweeps, sweep, near)
    return swept


def distances_from_ports(near: Array, end: Array, side: int) -> Array:
    """Return `float32[4, 4]`: the distance from each port, and from its left, back and right.

    `near` is a plane of nearness, and `end` is the loose end's `(x, y)`.
    """
    from_port = np.concatenate([np.zeros((NUM_PORTS, 1, 2), int), TURNS[:, 1:]], axis=1)
    places = end + from_port - AHEAD[:, None]
    on_map = ((places >= 0) & (places < side)).all(axis=-1)
    found = near.at[places[..., 1] * side + places[..., 0]].get(mode="clip")
    return FAR - jnp.where(on_map, found, 0).astype(jnp.float32)
