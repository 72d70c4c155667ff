"""Miners dig, then push."""

import jax.numpy as jnp
import numpy as np

from factoriax.game.engine.constants import (
    MAX_SLOT_COUNT,
    MINER_FILL_LEVEL,
    NUM_ITEMS,
    ORES,
    Machine,
)
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.slots import Slot, u16
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.twin.passes import facing, push


def run_miners(state: EnvState, params: EnvParams) -> EnvState:
    """Each miner hands the machine that it faces as much as fits."""
    tiles = state.tiles
    rate = u16(jnp.minimum(params.miner_mining_rate, MINER_FILL_LEVEL))
    under = Slot.pack(tiles.ore_item, jnp.minimum(tiles.ore, rate))
    dug = tiles.buffer.accepts(under, MINER_FILL_LEVEL)
    dug = dug.where(tiles.holds(Machine.MINER) & tiles.is_ore)
    buffer = push(
        tiles,
        tiles.buffer.plus(dug),
        most=lambda way: facing(tiles, Machine.MINER, way) * u16(MAX_SLOT_COUNT),
        takes=lambda _: True,
    )
    totals = dug.total(np.array(ORES))
    mined = jnp.pad(totals, (ORES[0], NUM_ITEMS - 1 - ORES[-1]))  # their numbers are in a row
    return state.with_produced(mined).replace(
        tiles=tiles.dug(dug.count).replace(buffer=buffer),
        items_mined=state.items_mined + mined,
        dug_by_miners=state.dug_by_miners + totals.sum(dtype=jnp.int32),
    )
