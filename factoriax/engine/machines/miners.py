"""Miners dig, then push."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.engine.batching import anywhere, when
from factoriax.engine.constants import MINER_FILL_LEVEL, NUM_ITEMS, ORES, Machine
from factoriax.engine.machines.passes import has_work, in_four_passes, neighbour, send
from factoriax.engine.params import EnvParams
from factoriax.engine.slots import Slot, u16
from factoriax.engine.state import EnvState
from factoriax.engine.tiles import Tiles, framed


def run_miners(state: EnvState, params: EnvParams) -> EnvState:
    digs = has_work(
        state, state.stands(Machine.MINER), lambda tiles: _reached(tiles, params).filled
    )
    state = when(digs, lambda state: _dig(state, params), state)
    pushes = anywhere(state.stands(Machine.MINER, among=2))
    return state.replace(tiles=in_four_passes(pushes, _push, state.tiles))


def _reached(tiles: Tiles, params: EnvParams) -> Slot:
    """What each miner digs in this tick."""
    rate = u16(jnp.minimum(params.miner_mining_rate, MINER_FILL_LEVEL))
    under = Slot.pack(tiles.ore_item, jnp.minimum(tiles.ore, rate))
    dug = tiles.buffer.accepts(under, MINER_FILL_LEVEL)
    return dug.where(tiles.holds(Machine.MINER) & tiles.is_ore)


def _dig(state: EnvState, params: EnvParams) -> EnvState:
    tiles, dug = state.tiles, _reached(state.tiles, params)
    stored = Slot(framed(dug.bits, 1)[0])  # or each total would work the digging out again
    totals = {ore: stored.total(ore) for ore in ORES}
    mined = sum(jnp.where(np.arange(NUM_ITEMS) == ore, total, 0) for ore, total in totals.items())
    return state.replace(
        tiles=tiles.dug(dug.count).replace(buffer=tiles.buffer.plus(dug)),
        items_mined=state.items_mined + mined,
        dug_by_miners=state.dug_by_miners + sum(totals.values()),
    )


def _push(tiles: Tiles, towards: Array) -> Tiles:
    """Each miner that faces this way hands its neighbour as much as fits."""
    offered = tiles.buffer.where(tiles.holds(Machine.MINER) & tiles.faces(towards))
    taken = tiles.buffer.accepts(send(tiles, offered, towards), tiles.capacity)
    return tiles.replace(buffer=tiles.buffer.minus(neighbour(tiles, taken, towards)).plus(taken))
