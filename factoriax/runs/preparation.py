"""From settings to the first update, with the programs compiled side by side."""

import importlib
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import jax

from factoriax.config.schema import Config
from factoriax.env.factory import FactoryEnv
from factoriax.host.background import in_background, result_of
from factoriax.host.hardware import is_first_process
from factoriax.host.memory import free_memory, needed_by, require_memory
from factoriax.host.process import say
from factoriax.runs import progress
from factoriax.runs.evaluator import Evaluator, member_of
from factoriax.storage.checkpoints import Checkpoint
from factoriax.storage.trust import has_plugins
from factoriax.tracking.display import activity
from factoriax.training.algorithm import Weights
from factoriax.training.population import Population
from factoriax.training.tasks import Task

_USABLE = 0.9  # of a device's memory, which evaluation needs some of


class Prepared(NamedTuple):
    population: Population
    start: progress.Progress
    update_bytes: int
    evaluation: Future[tuple[Any, int]] | None  # still compiling; only in the first process


def draw_training_tasks(tasks: Sequence[Task]) -> None:
    for env, _, _ in tasks:
        if isinstance(env, FactoryEnv):
            with activity(f"Laying factories for {env.name}"):
                result_of(in_background(env.training_tasks))


def prepare(
    population: Population,
    evaluator: Evaluator,
    checkpoint: Checkpoint | None,
    weights: Weights | None,
) -> Prepared:
    """Tracing needs Python and compiling does not, so each program compiles while the next is
    traced. Nothing large is made before it is known to fit.
    """
    devices = population.mesh.local_devices
    require_memory("Training", population.least_memory(), devices)
    if has_plugins(evaluator.config.agent):  # their faults show in tracing, before any compile
        population.lower()
    init = in_background(population.lower_init().compile) if checkpoint is None else None
    population.lower()
    update, evaluation = in_background(population.compile, evaluator.config.total_steps), None
    if is_first_process():
        weights_of_one = jax.eval_shape(lambda w: member_of(w, 0), population.shapes.weights)
        evaluation = evaluator.compile_ahead(weights_of_one)
        evaluator.compile_replay_ahead(population.shapes.actors[0].states)
        in_background(_import_for_outputs, evaluator.config)
    result_of(update)
    needed = needed_by(population.program)
    while population.at_once > 1 and needed > (room := _USABLE * free_memory(devices)):
        population = population.with_fewer_at_once(room / needed)
        say(f"Note: memory holds {population.at_once} members at a time, so they take turns.")
        population.lower()
        result_of(in_background(population.compile, evaluator.config.total_steps))
        needed = needed_by(population.program)
        init = init and in_background(population.lower_init().compile)
    require_memory("Training", needed, devices)
    if checkpoint is not None:
        return Prepared(population, progress.resume(population, checkpoint), needed, evaluation)
    assert init is not None
    require_memory("Training", needed_by(result_of(init)), devices)
    fresh = result_of(in_background(init.result(), population.seeds, population.hyperparameters))
    return Prepared(population, progress.begin(population, fresh, weights), needed, evaluation)


def _import_for_outputs(config: Config) -> None:
    """They take seconds. A failure shows where the module is used."""
    tracking = ["wandb"] * (config.wandb.mode != "disabled")
    for name in (*tracking, "orbax.checkpoint", "factoriax.tracking.curves", "factoriax.render"):
        importlib.import_module(name)
