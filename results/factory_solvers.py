"""The leaderboard's solvers that learn nothing."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from factoriax.common.output_files import write_whole
from factoriax.factories import FACTORY_LEVELS, FactoryTask, frozen_tasks, write_blueprint
from factoriax.scripted.annealer import anneal

Solver = Callable[[str, FactoryTask], np.ndarray]


def _answer(solver: Solver, folder: Path, level: str, number: int) -> str:
    path = folder / level / f"{number}.txt"
    if not path.exists():
        task = frozen_tasks(level).at(number)._replace(solution=None, order=None)
        answer = write_blueprint(solver(level, task))
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, answer.encode())
    return path.read_text("utf-8")


def answers_of(solver: Solver, folder: Path) -> dict[str, list[str]]:
    """To every test task, on every core. Each is kept in the folder, so a stopped run resumes."""
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), get_context("spawn")) as pool:
        return {
            level: list(pool.map(functools.partial(_answer, solver, folder, level), range(256)))
            for level in FACTORY_LEVELS
        }


ATTEMPTS, ROCKET_ATTEMPTS = 24, 8  # one on a rocket's map takes thirty times as long


def annealed(level: str, task: FactoryTask) -> np.ndarray:
    return anneal(level, task, ROCKET_ATTEMPTS if FACTORY_LEVELS[level].parts else ATTEMPTS)
