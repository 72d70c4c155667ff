"""An observation of your own, as a dict of arrays: `python own_observation.py`."""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
from jax import Array

import factoriax
from factoriax.engine import BlockType, EnvParams, EnvState, ItemType, Machine, to_arrays


def compass(
    state: EnvState, params: EnvParams, player_idx: Array, reach: int = 2
) -> dict[str, Array]:
    """No map at all: the way to the nearest ore and pallet, the facing, and the ore in hand."""
    world = to_arrays(state)
    rows, columns = jnp.indices(world["block"].shape)
    offsets = jnp.stack([columns.ravel(), rows.ravel()], 1) - world["player_position"][player_idx]
    distance = jnp.abs(offsets).sum(axis=1)

    def way_to(tiles: Array) -> Array:
        """One-hot steps along x and y, up to `reach`. A player cannot act on its own tile."""
        nearest = jnp.where(tiles.ravel() & (distance > 0), distance, 1000).argmin()
        return jax.nn.one_hot(jnp.clip(offsets[nearest], -reach, reach) + reach, 2 * reach + 1)

    return {
        "ore": way_to(world["block"] == BlockType.IRON),
        "pallet": way_to(world["machine"] == Machine.PALLET),
        "facing": jax.nn.one_hot(world["player_direction"][player_idx] - 1, 4),
        "held": jnp.log1p(world["inventory"][player_idx, ItemType.IRON_ORE]) / 4,
    }


if __name__ == "__main__":
    factoriax.train(sys.argv[1:], config_dir=Path(__file__).parent, config_name="own_observation")
