"""What a picture shows of each tile: few enough cases that their drawings can be kept."""

from typing import NamedTuple

import numpy as np

from factoriax.game.engine.constants import CRAFTERS, SLOT_CAPACITY, Machine
from factoriax.game.engine.recipes import RecipeBook
from factoriax.game.engine.state import EnvState

BAR_STEPS = 8
_ORE_FOR_LUMPS = (1, 3, 10)


class Look(NamedTuple):
    """Each field is below 64."""

    block: int
    lumps: int
    machine: int
    direction: int
    item: int  # what the machine offers, or is making
    amount: int  # the items on a belt, or the length of a pallet's or a recipe's bar
    in0: int
    in1: int
    player: int  # 0 for none, else one more than the player's direction


def looks(state: EnvState, book: RecipeBook) -> np.ndarray:
    """`[9, H * W]`: the fields of `Look`, for a state of NumPy arrays."""
    tiles = state.tiles
    item = np.where(tiles.out.item > 0, tiles.out.item, tiles.buffer.item)
    count, countdown = np.asarray(tiles.buffer.count, int), np.asarray(tiles.countdown, int)
    duration = np.maximum(book.table.ticks[item], np.maximum(countdown, 1))
    amount = np.select(
        [tiles.holds(*CRAFTERS), tiles.holds(Machine.PALLET)],
        [
            BAR_STEPS * (duration - countdown) // duration,
            np.minimum(np.ceil(BAR_STEPS * count / SLOT_CAPACITY[Machine.PALLET]), BAR_STEPS),
        ],
        np.minimum(count, SLOT_CAPACITY[Machine.CONVEYOR_BELT]),
    )
    player = np.zeros_like(count)
    x, y = state.player_positions.T
    player[y * tiles.width + x] = state.player_directions + 1
    lumps = np.digitize(tiles.ore, _ORE_FOR_LUMPS)
    shown = (tiles.machine, tiles.direction, item, amount, tiles.in0.item, tiles.in1.item)
    return np.array([tiles.block, lumps, *shown, player], np.int64)
