"""Giving each member the solutions that its teachers find before training."""

import threading
from typing import Any

import jax
import numpy as np

from factoriax.common.compiling import quick_jit
from factoriax.common.trees import joined, rows_of, stacked
from factoriax.trainer.config.schema import SearchConfig
from factoriax.trainer.host.background import in_background, result_of
from factoriax.trainer.host.hardware import host_device
from factoriax.trainer.host.population import Population
from factoriax.trainer.host.process import say
from factoriax.trainer.loop.algorithm import Algorithm
from factoriax.trainer.loop.starts import StartsState
from factoriax.trainer.loop.tasks import Task
from factoriax.trainer.loop.transitions import Demonstrations, inputs_and_masks
from factoriax.trainer.runs.progress import Progress
from factoriax.trainer.search.plans import Node
from factoriax.trainer.storage.folder import Row
from factoriax.trainer.teachers import Teacher, teacher_of
from factoriax.trainer.teachers.base import Request, Solutions
from factoriax.trainer.tracking.display import progress_bar, show_search

_BLOCK = 256  # states observed at once


def teach(population: Population, progress: Progress, settings: SearchConfig) -> list[Row]:
    """Put each member's solutions into the first state, and return a row of metrics for each."""
    algorithm, tasks, state = population.algorithm, population.tasks, progress.fetched()
    teachers = [teacher_of(task.env, algorithm.curriculum.source) for task in tasks]
    length = algorithm.demonstration_length or 1
    shares = np.array_split(range(algorithm.wanted_demonstrations // length), len(tasks))
    sizes = [length * len(share) for share in shares]
    observers = [_observer(algorithm, task) for task in tasks]
    assert algorithm.starts is not None
    members, metrics = [], []
    for index, seed in enumerate(population.seeds.tolist()):
        own, starts, shown, found = rows_of(state, index), [], [], []
        for level, (task, size) in enumerate(zip(tasks, sizes, strict=True)):
            batch = len(own.actors[level].reported)
            request = Request(settings, batch, algorithm.curriculum.stages, size, length)
            found.append(solutions := _solved(teachers[level], task, seed, request))
            before = StartsState(own.starts_per_env[level], own.starts[level])
            starts.append(algorithm.starts.along(before, solutions.stages).per_env)
            shown += [_demonstrations(observers[level], solutions, size)] if size else []
        demonstrations = joined(shown) if shown else None
        if demonstrations and not algorithm.demonstration_length:
            demonstrations = demonstrations._replace(ended=None)
        members.append(own.replace(starts_per_env=tuple(starts), demonstrations=demonstrations))
        steps, success = sum(s.steps for s in found), np.mean([s.won / s.layouts for s in found])
        searched = {"search/steps": steps, "search/success": float(success)}
        metrics.append({"seed": seed, "env_steps": 0, **searched})
    progress.states = population.place(stacked(members))
    return metrics


def _solved(teacher: Teacher, task: Task, seed: int, request: Request) -> Solutions:
    """On a thread of its own, since Ctrl-C cannot interrupt its compiles."""
    left = threading.Event()
    with progress_bar(0, request.settings.steps) as bar:

        def report(steps: int, best: Node) -> None:
            if left.is_set():
                raise KeyboardInterrupt
            show_search(bar, steps, best, len(task.env.achievement_ids))

        def solutions() -> Solutions:
            with jax.default_device(host_device()):  # as `factoriax solve` has it
                return teacher.solutions(task.params, seed, request, report)

        try:
            found = result_of(in_background(solutions))
        finally:
            left.set()
    say(f"Seed {seed}: the search won {found.won} of {found.layouts} layouts of {task.env.name}.")
    if not found.won:
        say("Warning: it teaches its furthest attempts. A higher search.steps may find a win.")
    return found


def _observer(algorithm: Algorithm, task: Task) -> Any:
    return quick_jit(lambda states: inputs_and_masks(algorithm, [task], [states]))


def _demonstrations(observe: Any, solutions: Solutions, size: int) -> Demonstrations:
    """Return so many of their steps, which go round if there are fewer."""
    count = len(solutions.actions)
    blocks = np.resize(np.arange(count), (-(-count // _BLOCK), _BLOCK))
    obs, mask = joined([observe(rows_of(solutions.states, block)) for block in blocks])
    taken: Any = solutions.actions, solutions.ended
    return rows_of(Demonstrations(obs, mask, *taken), np.arange(size) % count)
