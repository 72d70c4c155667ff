"""What the search counts in a state: items held, machines placed, and miners on each ore."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.game.engine.constants import MINEABLE_BLOCKS, NUM_ITEMS, Machine
from factoriax.game.engine.slots import folded
from factoriax.game.engine.state import EnvState

PLACED = NUM_ITEMS  # plus a machine's kind. An item is counted at its own number.
NUM_THINGS = PLACED + len(Machine) + len(MINEABLE_BLOCKS)


def counts_of(state: EnvState) -> Array:
    under_miners = jnp.where(state.tiles.holds(Machine.MINER), state.tiles.block, 0)
    on_ore = under_miners == np.array(MINEABLE_BLOCKS, np.uint16)[:, None]
    miners = folded(jnp.add, on_ore.astype(jnp.int32)).sum(axis=1)
    return jnp.concatenate([state.held, state.machine_counts, miners])
