"""What a blueprint may hold."""

import numpy as np

from factoriax.engine.constants import BlockType
from factoriax.engine.names import words
from factoriax.errors import InputError
from factoriax.factories.pieces import KINDS, PIECES, SINK, counts
from factoriax.factories.tasks import FactoryTask


def check_blueprints(tasks: FactoryTask, blueprints: np.ndarray) -> None:
    """Of a batch. The error names the first rule that is broken, and where."""
    if blueprints.shape != tasks.ground.shape:
        raise InputError(f"The blueprints have shape {blueprints.shape}, not {tasks.ground.shape}.")

    def refuse(row: int, problem: str) -> InputError:
        return InputError(f"Blueprint {row}: {problem}" if len(blueprints) > 1 else problem)

    sink, built = tasks.start == SINK, blueprints != 0
    rules = {
        "The sink must stay at {}.": sink & (blueprints != SINK),
        "The machine at {} is of no kind that a kit holds.": ~sink & ~np.isin(blueprints, PIECES),
        "Nothing can stand on the water at {}.": built & (tasks.ground == BlockType.WATER),
        "{} is off the map.": built & (tasks.ground == BlockType.OUT_OF_BOUNDS),
    }
    for problem, broken in rules.items():
        for row, y, x in np.argwhere(broken)[:1].tolist():
            raise refuse(row, problem.format((x, y)))
    used, allowed = counts(blueprints), tasks.kit + counts(tasks.start)
    for row, index in np.argwhere(used > allowed)[:1].tolist():
        wanted = f"{used[row, index]} x {words(KINDS[index])}"
        raise refuse(row, f"It takes {wanted}, and the kit has {allowed[row, index]}.")
