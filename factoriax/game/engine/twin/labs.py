"""Labs consume science packs."""

import functools
import operator

import numpy as np

from factoriax.game.engine.constants import SCIENCE_PACKS, Machine
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.slots import Slot
from factoriax.game.engine.state import EnvState


def run_labs(state: EnvState, params: EnvParams) -> EnvState:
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
