"""A classical place-and-route planner. It sees only the task, and never runs the engine."""

import random

import numpy as np

from factoriax.game.engine.constants import Machine
from factoriax.game.factories.levels import FACTORY_LEVELS
from factoriax.game.factories.making.grid import grid_of
from factoriax.game.factories.making.placing import Placer
from factoriax.game.factories.making.routing import Board
from factoriax.game.factories.pieces import KINDS, counts
from factoriax.game.factories.tasks import FactoryTask, resized

_TRIES = 200  # at one line
_TRIES_PER_SLACK = 25


def plan(level: str, task: FactoryTask, seed: int = 0) -> np.ndarray:
    """Design a factory by placing each furnace and assembler, and routing belts to it.

    It never moves a finished line or runs the engine. Where the score has no ceiling, it joins
    more lines to the first until no more fit.

    Args:
        level: A name in `FACTORY_LEVELS`.
        task: One of its tasks, in NumPy. Its solution is not read.
        seed: Seeds the choice of places. The same arguments always give the same blueprint.

    Returns:
        `uint8[H, W]`, a blueprint that is laid from nothing even where machines stand. It is the
        bare sink if no line was found.

    Raises:
        UnknownNameError: If there is no such level.
    """
    grid, item = grid_of(int(task.side)), int(task.item)
    kit, sink = task.kit + counts(task.start), grid.tile(*task.sink)
    board = Board(grid, resized(task.ground, grid.side), sink, kit[KINDS.index(Machine.CROSSING)])
    placer = Placer(random.Random(seed), board, kit[KINDS.index(Machine.MINER)])

    def one_more(board: Board) -> Board | None:
        targets = 1 << sink | board.belts.get(item, 0)
        tries = (
            placer.with_line(board, item, targets, n // _TRIES_PER_SLACK) for n in range(_TRIES)
        )
        return next((b for b in tries if b and (counts(b.planes()[0]) <= kit).all()), None)

    while longer := one_more(board):
        board = longer
        if FACTORY_LEVELS[level].capped:
            break
    return np.asarray(resized(board.planes()[0], len(task.ground)))
