"""Marks for answers to the test set: one with the reasons for its score, or all of a level's."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import numpy as np

from factoriax.common.checks import whole_number
from factoriax.common.compiling import refuse_stale_fork
from factoriax.errors import InputError
from factoriax.game.engine.constants import ItemType
from factoriax.game.factories.inspection import Inspection, inspect_task
from factoriax.game.factories.levels import FACTORY_LEVELS
from factoriax.game.factories.scoring import score_blueprints
from factoriax.game.factories.sets import FROZEN_TASKS, frozen_tasks
from factoriax.game.factories.tasks import FactoryTask, resized
from factoriax.game.factories.words.answers import read_reply
from factoriax.game.factories.words.text import describe_task


class Marks(NamedTuple):
    """How one answer did.

    Attributes:
        score: Its rate over the task's par, or 0 if it was refused.
        success: Whether the score is at least 0.9, or on an open level above 0.
        feedback: The score and each starved or blocked machine in words, as `factoriax score`
            prints them; or why the answer was refused.
        found: The run that those words describe, or None if the answer was refused.
    """

    score: float
    success: bool
    feedback: str
    found: Inspection | None = None


def numbered_task(level: str, number: int) -> FactoryTask:
    return frozen_tasks(level).at(whole_number(number, "The task's number", 0, FROZEN_TASKS - 1))


def statement(level: str, number: int) -> str:
    """Return a test task in words, for a language model or a person to solve.

    Args:
        level: A name in `FACTORY_LEVELS`.
        number: The test task's number, from 0 to 255.

    Returns:
        Markdown with the goal, the map, the kit, the rules, the recipes and the form of an answer.

    Raises:
        InputError: If there is no such level or task.
    """
    title = f"{FACTORY_LEVELS[level].test_set} {level} {number}"
    return describe_task(level, numbered_task(level, number), title)


def mark(level: str, number: int, reply: str) -> Marks:
    """Read a reply to a `statement`, run its factory, and say how it did.

    Args:
        level: A name in `FACTORY_LEVELS`.
        number: The test task's number, from 0 to 255.
        reply: Text that lists the machines, as in `belt 3 4 left`, with any prose around them.

    Returns:
        Its `score`, its `success` and the `feedback` in words. A reply that cannot be read, or
        that breaks a rule, scores 0, and the feedback says why.

    Raises:
        InputError: If there is no such level or task.
    """
    task = numbered_task(level, number)
    try:
        blueprint = read_reply(reply, task)
    except InputError as error:
        return Marks(0.0, False, f"Refused: {error}")
    return mark_blueprint(level, task, blueprint)


def mark_blueprint(level: str, task: FactoryTask, blueprint: np.ndarray) -> Marks:
    refuse_stale_fork()
    own, side = FACTORY_LEVELS[level], int(task.side)
    state = jax.jit(FactoryTask.world)(task.resized(side), resized(blueprint, side))
    found = inspect_task(state, ItemType(task.item))
    score = float(own.score(np.float32(found.rate), task.par))
    if own.is_open:
        verdict = f"Score {score:.3g}, against an upper bound of {task.par:.3g}."
    else:
        verdict = f"Score {score:.3g}, against a par of {task.par:.3g}: "
        verdict += "success." if own.succeeds(score) else "no success."
    if own.capped and own.succeeds(score):
        found = found._replace(faults=[])
    return Marks(score, own.succeeds(score), f"{verdict}\n{found.in_words()}", found)


def mark_level(
    level: str, numbers: Iterable[int], read: Callable[[int, FactoryTask], np.ndarray]
) -> dict[str, Any]:
    """The figures of the answers to these tasks. Any other scores 0, as does a refused one."""
    own, tasks, refused, numbers = FACTORY_LEVELS[level], frozen_tasks(level), [], list(numbers)
    blueprints = tasks.bare()
    for number in numbers:
        try:
            blueprints[number] = read(number, tasks.at(number))
        except InputError as error:
            refused.append(str(error))
    scores = score_blueprints(level, tasks, blueprints)
    return {
        "tasks": own.test_set,
        "score": float(scores.mean()),
        "success_rate": float(own.succeeds(scores).mean()),
        **own.apart(tasks.item, scores),
        "answered": len(numbers),
        "refused": refused,
        "scores": scores.tolist(),
    }
