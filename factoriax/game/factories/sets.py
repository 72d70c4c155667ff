"""Where tasks come from: the frozen sets for testing and validation, and the generator."""

import functools
import operator
from collections.abc import Callable
from importlib import resources
from typing import Literal, get_args

import numpy as np

from factoriax.common.checks import whole_number
from factoriax.errors import InputError, UnknownNameError
from factoriax.game.factories.levels import FACTORY_LEVELS, FactoryLevel
from factoriax.game.factories.making.generator import damaged, draw_tasks
from factoriax.game.factories.tasks import FactoryTask, joined

VERSION = 1  # of the file's format
FROZEN_TASKS = 256

Split = Literal["test", "validation"]

_TRAINING: dict[tuple[str, int], FactoryTask] = {}  # that this process has, by level and count


def drawn(level: FactoryLevel, count: int, stream: str) -> FactoryTask:
    if not level.damages:
        return draw_tasks(level, count, stream)
    share = -(-count // len(level.damages))
    whole = [draw_tasks(other, share, f"{level.name}/{stream}") for other in level.damages]
    return _repairs(level, whole, count, stream)


def _repairs(level: FactoryLevel, whole: list[FactoryTask], count: int, stream: str) -> FactoryTask:
    """Of each level in turn, so that the first few tasks are as varied as all of them."""
    share = -(-count // len(whole))
    tasks = joined([damaged(some, share, stream).resized(level.side) for some in whole])
    return tasks.at(np.arange(len(tasks.item)).reshape(-1, share).T.ravel()[:count])


@functools.cache
def frozen_tasks(level: str, split: Split = "test") -> FactoryTask:
    """Return one of a level's two stored sets of tasks, which are the same in every release.

    Args:
        level: A name in `FACTORY_LEVELS`.
        split: `test` for reporting, or `validation` for tuning.

    Returns:
        A batch of 256 tasks. Every call returns the same arrays, so copy one before changing it.

    Raises:
        UnknownNameError: If there is no such level or split.
    """
    if split not in get_args(Split):
        raise UnknownNameError.among("split", split, get_args(Split))
    name, test_set = FACTORY_LEVELS[level].name, FACTORY_LEVELS[level].test_set
    with (resources.files(__package__) / f"{test_set}.npz").open("rb") as file:
        arrays = np.load(file, allow_pickle=False)
        if (version := int(arrays["version"])) != VERSION:
            raise InputError(
                f"{test_set} has format version {version}, and this release reads {VERSION}."
            )
        return FactoryTask(*(arrays[f"{split}/{name}/{field}"] for field in FactoryTask._fields))


@functools.lru_cache(len(FACTORY_LEVELS))
def fresh_tasks(level: str, count: int, seed: int) -> FactoryTask:
    """Generate new tasks, from a random stream that neither training nor the stored sets use.

    Args:
        level: A name in `FACTORY_LEVELS`.
        count: How many to generate.
        seed: Which stream. The same arguments always give the same tasks.

    Returns:
        A batch of `count` tasks.

    Raises:
        InputError: If there is no such level, or `count` is not from 1 to a million.
    """
    return drawn(FACTORY_LEVELS[level], whole_number(count, "count", 1, 10**6), f"fresh/{seed}")


def training_tasks(
    name: str, count: int, keep: Callable[..., FactoryTask] = operator.call
) -> FactoryTask:
    """Return a level's tasks for training, less any whose map is that of a frozen task.

    They are the same for every seed, and a process makes them once. It does so by calling
    `keep(function, *arguments)`, through which a trainer can store them on disk.
    """
    if (name, count) not in _TRAINING:
        _TRAINING[name, count] = keep(_laid, name, count)
    return _TRAINING[name, count]


def _laid(name: str, count: int) -> FactoryTask:
    level = FACTORY_LEVELS[name]
    if level.damages:  # a mix has drawn these already
        scale = count / level.training_tasks
        sizes = {other.name: int(other.training_tasks * scale) for other in level.damages}
        whole = [training_tasks(other, max(size, 1)) for other, size in sizes.items()]
        return _repairs(level, whole, count, "training")
    tasks, held_out = draw_tasks(level, count, "training"), _frozen_maps(level.side)
    return tasks.at(np.array([ground.tobytes() not in held_out for ground in tasks.ground]))


def _frozen_maps(side: int) -> set[bytes]:
    sets = [
        frozen_tasks(name, split) for name in FACTORY_LEVELS for split in ("test", "validation")
    ]
    return {ground.tobytes() for tasks in sets for ground in tasks.resized(side).ground}
