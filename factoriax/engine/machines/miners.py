"""Miners dig, then push."""

import jax.numpy as jnp
import numpy as np

from factoriax.engine.batching import anywhere, when
from factoriax.engine.constants import MINER_FILL_LEVEL, NUM_ITEMS, ORES, Machine
from factoriax.engine.machines.passes import (
    all_items,
    any_route,
    by_facing,
    has_work,
    push,
    routes_of,
)
from factoriax.engine.params import EnvParams
from factoriax.engine.slots import Slot, u16
from factoriax.engine.state import EnvState
from factoriax.engine.tiles import Tiles, stored


def run_miners(state: EnvState, params: EnvParams) -> EnvState:
    digs = has_work(
        state, state.stands(Machine.MINER), lambda tiles: _reached(tiles, params).filled
    )
    state = when(digs, lambda state: _dig(state, params), state)
    pushes = anywhere(state.stands(Machine.MINER, among=2))
    return state.replace(tiles=when(pushes, _push, state.tiles))


def _reached(tiles: Tiles, params: EnvParams) -> Slot:
    """What each miner digs in this tick."""
    rate = u16(jnp.minimum(params.miner_mining_rate, MINER_FILL_LEVEL))
    under = Slot.pack(tiles.ore_item, jnp.minimum(tiles.ore, rate))
    dug = tiles.buffer.accepts(under, MINER_FILL_LEVEL)
    return dug.where(tiles.holds(Machine.MINER) & tiles.is_ore)


def _dig(state: EnvState, params: EnvParams) -> EnvState:
    tiles, dug = state.tiles, _reached(state.tiles, params)
    kept = Slot(stored(dug.bits))  # or each total would work the digging out again
    totals = kept.total(np.array(ORES))
    mined = jnp.pad(totals, (ORES[0], NUM_ITEMS - 1 - ORES[-1]))  # their numbers are in a row
    return state.with_produced(mined).replace(
        tiles=tiles.dug(dug.count).replace(buffer=tiles.buffer.plus(dug)),
        items_mined=state.items_mined + mined,
        dug_by_miners=state.dug_by_miners + totals.sum(dtype=jnp.int32),
    )


def _push(tiles: Tiles) -> Tiles:
    """Each miner hands the machine that it faces as much as fits."""
    takes = any_route(~tiles.holds(Machine.NONE))
    routes = routes_of(tiles, by_facing(tiles, Machine.MINER, all_items), takes)
    return tiles.replace(buffer=push(tiles, tiles.buffer, routes, tiles.capacity))
