"""Labs consume science packs."""

import functools
import operator

import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.engine.batching import when
from factoriax.engine.constants import SCIENCE_PACKS, Machine
from factoriax.engine.machines.passes import has_work
from factoriax.engine.slots import Slot
from factoriax.engine.state import EnvState
from factoriax.engine.tiles import Tiles


def run_labs(state: EnvState) -> EnvState:
    def fed(tiles: Tiles) -> Array:
        return tiles.holds(Machine.SCIENCE_LAB) & (tiles.in0.filled | tiles.in1.filled)

    needed = has_work(state, state.stands(Machine.SCIENCE_LAB), fed)
    return when(needed, _consume, state.replace(science_consumed_step=jnp.zeros(3, jnp.int32)))


def _consume(state: EnvState) -> EnvState:
    tiles, packs = state.tiles, np.array(SCIENCE_PACKS)
    is_lab = tiles.holds(Machine.SCIENCE_LAB)

    def packs_in(slot: Slot) -> Slot:
        is_pack = functools.reduce(operator.or_, (slot.has(pack, 1) for pack in SCIENCE_PACKS))
        return slot.where(is_lab & is_pack)

    first, second = packs_in(tiles.in0), packs_in(tiles.in1)
    consumed = tiles.in0.where(is_lab).total(packs) + tiles.in1.where(is_lab).total(packs)
    return state.replace(
        tiles=tiles.replace(in0=tiles.in0.minus(first), in1=tiles.in1.minus(second)),
        science_consumed_step=consumed,
        science_consumed=state.science_consumed + consumed,
    )
