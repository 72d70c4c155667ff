"""The most that any factory can deliver, from the kit and the recipes alone.

A product holds its furnace or assembler from the tick in which its recipe starts to the one in
which it ends, since arms act only after them. That is the recipe's ticks and one more. Machines
start empty, so all that arrives in the window was made in the warm-up or the window, and so was
each of its parts. Neither the furnaces nor the assemblers can have worked for longer than that.
"""

from collections.abc import Sequence

from factoriax.game.engine.constants import CRAFTERS, ORES
from factoriax.game.factories.pieces import KINDS, recipe_for


def _ticks_of_work(item: int, kind: int) -> int:
    """That crafters of this kind spend on one of the item, with all its parts."""
    if item in ORES:
        return 0
    recipe = recipe_for(item)
    parts = sum(count * _ticks_of_work(part, kind) for part, count in recipe.inputs)
    return parts + (recipe.ticks + 1) * (recipe.machine == kind)


def rate_bound(item: int, kit: Sequence[int], ticks: tuple[int, int]) -> float:
    """In items a tick of the window, for an assembled item. `ticks` are the warm-up and window."""
    made = (kit[KINDS.index(kind)] * sum(ticks) / _ticks_of_work(item, kind) for kind in CRAFTERS)
    return min(made) / ticks[1]
