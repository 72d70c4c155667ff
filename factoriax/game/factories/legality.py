"""What a task and a blueprint may hold."""

import numpy as np

from factoriax.common.checks import whole_number
from factoriax.errors import InputError
from factoriax.game.engine.constants import ORES, BlockType
from factoriax.game.engine.names import words
from factoriax.game.factories.pieces import BOOK, KINDS, PIECES, SINK, counts
from factoriax.game.factories.tasks import FactoryTask


def check_task(task: FactoryTask) -> None:
    """Refuse one task that a solver could not index safely, or that has no meaning."""

    def numbers(name: str, shape: tuple[int, ...]) -> np.ndarray:
        found = np.asarray(getattr(task, name))
        if found.shape != shape or found.dtype.kind not in "iu":
            raise InputError(
                f"One task's {name} must be whole numbers of shape {shape}, and this is "
                f"{found.dtype} of shape {found.shape}."
            )
        return found

    width = (np.shape(task.ground) or (0,))[-1]
    ground, start = (numbers(name, (width, width)) for name in ("ground", "start"))
    side = whole_number(int(numbers("side", ())), "The task's side", 1, width)
    for name in ("sink", "player"):
        if not all(0 <= n < side for n in numbers(name, (2,))):
            raise InputError(f"The task's {name}, {numbers(name, (2,)).tolist()}, is off its map.")
    if not np.isin(ground, list(BlockType)).all() or not np.isin(start, (*PIECES, SINK)).all():
        raise InputError("The task's ground must hold blocks, and its start pieces.")
    x, y = numbers("sink", (2,)).tolist()
    if np.argwhere(start == SINK).tolist() != [[y, x]]:
        raise InputError(f"The task's start must have one sink, at its own {(x, y)}.")
    if ground[y, x] in (BlockType.WATER, BlockType.OUT_OF_BOUNDS):
        raise InputError(f"The task's sink, at {(x, y)}, is not on land.")
    for count in numbers("kit", (len(KINDS),)).tolist():
        whole_number(count, "A count in the task's kit", 0, 10**6)
    if not _is_made_by_machines(item := int(numbers("item", ()))):
        raise InputError(f"No factory makes the task's item, {item}.")
    if (par := np.asarray(task.par)).shape or par.dtype.kind not in "iuf" or not par >= 0:
        raise InputError(f"The task's par must be a number from 0 up, not {task.par}.")


def _is_made_by_machines(item: int) -> bool:
    if (recipe := BOOK.get(item)) is None:
        return item in ORES
    return all(_is_made_by_machines(part) for part, _ in recipe.inputs)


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
