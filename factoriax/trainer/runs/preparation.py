"""From settings to the first update, with the programs compiled side by side."""

import functools
import importlib
from collections.abc import Sequence
from concurrent.futures import Future, wait
from typing import Any, NamedTuple

import jax

from factoriax.common.compiling import require_compiler
from factoriax.common.trees import rows_of
from factoriax.errors import InputError
from factoriax.game.engine.kernel.building import forgo_kernel, has_kernel
from factoriax.trainer.building.algorithms import bound, check_sizes
from factoriax.trainer.building.devices import choose_devices
from factoriax.trainer.building.members import members_of
from factoriax.trainer.config.schema import Config
from factoriax.trainer.features.vocabulary import FULL_VOCABULARY
from factoriax.trainer.host.background import in_background, result_of, wait_for
from factoriax.trainer.host.hardware import (
    free_memory,
    is_first_process,
    max_over_processes,
    needed_by,
)
from factoriax.trainer.host.process import say
from factoriax.trainer.loop.algorithm import Algorithm, Weights
from factoriax.trainer.loop.contract import weights_like
from factoriax.trainer.loop.population import Population
from factoriax.trainer.loop.tasks import Task
from factoriax.trainer.runs import progress
from factoriax.trainer.runs.earlier import check_plugins_fit, starting_point
from factoriax.trainer.runs.evaluator import Evaluator
from factoriax.trainer.runs.sizing import require_room_to_save, require_room_to_train
from factoriax.trainer.storage.checkpoints import Checkpoint
from factoriax.trainer.storage.trust import has_plugins
from factoriax.trainer.tracking.display import activity

_NOTICED = 0.5  # seconds of waiting, after which a user is told what for
_USABLE = 0.9  # of a device's memory, which evaluation needs some of


class Training(NamedTuple):
    """A run that is ready for its first update."""

    population: Population
    progress: progress.Progress
    update_bytes: int
    evaluation: Future[tuple[Any, int]] | None  # still compiling; only in the first process


def checked_devices(config: Config, algorithm: Algorithm, tasks: Sequence[Task]) -> list[Any]:
    """Return the devices to train on. It refuses what cannot work there, and compiles nothing."""
    require_compiler()
    if not algorithm.learns:
        if jax.process_count() > 1:
            raise InputError(f"agent={algorithm.name} only evaluates, and runs in one process.")
        return []
    devices = choose_devices(config, functools.partial(check_sizes, config, algorithm, tasks))
    if jax.process_count() > 1 and config.run_dir is None:
        raise InputError("Several processes need a run_dir that all of them can read.")
    if has_plugins(config.agent):  # before the compile that finds the levels' vocabulary
        asks = algorithm.wanted_vocabulary and tasks[0].env.level
        weights_like(bound(algorithm, tasks, FULL_VOCABULARY if asks else None))
    return devices


def prepare(
    config: Config,
    algorithm: Algorithm,
    tasks: Sequence[Task],
    devices: Sequence[Any],
    checkpoint: Checkpoint | None,
) -> tuple[Evaluator, Training | None]:
    """Compile a run's programs. There is no training for an algorithm that learns nothing."""
    if not algorithm.learns:
        return Evaluator(config, tasks, bound(algorithm, tasks, None)), None
    in_background(has_kernel, devices[0].platform)  # it is built while the rest is traced
    _agree_on_the_kernel(devices[0].platform)
    seeds = [member.seed for member in members_of(config)]
    if checkpoint is not None:
        check_plugins_fit(config, algorithm, tasks, checkpoint, len(seeds))
    for task in tasks:
        if not wait([preparing := in_background(task.env.prepare)], _NOTICED).done:
            with activity(f"Laying the tasks of {task.env.name}"):
                wait_for(preparing)
        preparing.result()
    with activity("Compiling"):
        first = in_background(starting_point, config, algorithm, tasks, checkpoint)
        algorithm, weights = result_of(first)
        evaluator = Evaluator(config, tasks, algorithm)
        population = Population(algorithm, tasks, seeds, evaluator.hyperparameters, devices)
        return evaluator, _compiled(population, evaluator, checkpoint, weights)


def _agree_on_the_kernel(platform: str) -> None:
    """GPU hosts compile a program together, so if one lacks the kernel, all must do without."""
    if jax.process_count() > 1 and platform == "gpu":
        has_one = result_of(in_background(has_kernel, platform))
        if max_over_processes((not has_one,))[0] and has_one:
            say("Note: the rules run in JAX, since another process has no native kernel.")
            forgo_kernel(platform)


def _compiled(
    population: Population,
    evaluator: Evaluator,
    checkpoint: Checkpoint | None,
    weights: Weights | None,
) -> Training:
    """Tracing needs Python and compiling does not, so each program compiles while the next is
    traced. Nothing large is made before it is known to fit.
    """
    config, devices = evaluator.config, population.mesh.local_devices
    require_room_to_train(config, population, population.least_memory())
    require_room_to_save(config, population, checkpoint)
    steps = config.total_steps
    # The update takes the longest, and a plug-in's faults show in its tracing, before any compile.
    update, evaluation = in_background(population.staged_update(steps)), None
    init = in_background(population.staged_init()) if checkpoint is None else None
    if is_first_process():
        weights_of_one = jax.eval_shape(lambda w: rows_of(w, 0), population.shapes.weights)
        evaluation = evaluator.compile_ahead(weights_of_one)
        evaluator.compile_replay_ahead(population.shapes.actors[0].states)
        in_background(_import_for_outputs, config)
    result_of(update)
    needed = needed_by(population.program) + population.waiting_memory()
    while population.at_once > 1 and needed > (room := _USABLE * free_memory(devices)):
        population = population.with_fewer_at_once(room / needed)
        say(f"Note: memory holds {population.at_once} members at a time, so they take turns.")
        result_of(in_background(population.staged_update(steps)))
        needed = needed_by(population.program) + population.waiting_memory()
        init = init and in_background(population.staged_init())
    require_room_to_train(config, population, needed)
    if checkpoint is not None:
        return Training(population, progress.resume(population, checkpoint), needed, evaluation)
    assert init is not None
    require_room_to_train(config, population, needed_by(result_of(init)))
    fresh = result_of(in_background(population.init, init.result()))
    return Training(population, progress.begin(population, fresh, weights), needed, evaluation)


def _import_for_outputs(config: Config) -> None:
    """They take seconds. A failure shows where the module is used."""
    tracking = ["wandb"] * (config.wandb.mode != "disabled")
    for name in (
        *tracking,
        "orbax.checkpoint",
        "factoriax.trainer.tracking.curves",
        "factoriax.game.render.video",
    ):
        importlib.import_module(name)
