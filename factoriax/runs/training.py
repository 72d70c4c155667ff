"""One whole run, from a config to its results."""

import contextlib
import dataclasses
import shlex
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax

from factoriax.agents.agent import Weights, build_agent
from factoriax.agents.population import Population
from factoriax.env.base import Environment
from factoriax.errors import InputError
from factoriax.runs import checkpoints, progress
from factoriax.runs.building import build_env, check_help, spelled_out, teacher_for
from factoriax.runs.clock import Clock
from factoriax.runs.config import as_overrides, load_config
from factoriax.runs.evaluator import Evaluator, member_of
from factoriax.runs.folder import Row, RunFolder, new_folder
from factoriax.runs.hardware import (
    choose_devices,
    is_first_process,
    to_host,
    wait_for_processes,
)
from factoriax.runs.loop import TrainingLoop
from factoriax.runs.members import members_of, tuning_of
from factoriax.runs.memory import check_memory
from factoriax.runs.outputs import Outputs
from factoriax.runs.process import say, use_compile_cache
from factoriax.runs.schema import Config
from factoriax.runs.signals import StopRequest
from factoriax.runs.tracking import check_sweep

_WARM_START_SECONDS = 2


@dataclasses.dataclass(frozen=True)
class Results:
    """What `summary.json` and `metrics.jsonl` hold. On any process but the first, nothing."""

    run_dir: Path
    summary: dict[str, Any]
    metrics: list[Row]


def train(config: Mapping[str, Any] | Sequence[str] = ()) -> Results:
    """Trains as the command does, from its overrides or a mapping of them.

    `train({"level": "mining", "agent.lr": 1e-3})` is `train(["level=mining", "agent.lr=1e-3"])`.
    """
    if isinstance(config, Mapping):
        config = as_overrides(config)
    return run(load_config(shlex.split(config) if isinstance(config, str) else config))


def run(config: Config) -> Results:
    use_compile_cache()
    clock = Clock()
    members = members_of(config)
    check_sweep(members)
    env, params = build_env(config)
    check_help(config, env)
    config = spelled_out(config, env)
    if config.agent.kind == "ppo":
        return _train(config, env, params, clock)
    if jax.process_count() > 1:
        raise InputError(f"agent={config.agent.kind} only evaluates, and runs in one process.")
    evaluator = Evaluator(config, env, params, None)
    with _claimed(config) as folder, _recording(config, folder, evaluator, None) as outputs:
        healthy = [False] * len(members)
        figures = outputs.final_figures((), 0, healthy)
        outputs.log([_baseline_row(config, one) for one in figures.get("per_seed", [figures])])
        return Results(folder.path, outputs.finish(figures, 0, healthy, clock, 1), folder.rows())


def _baseline_row(config: Config, figures: dict[str, Any]) -> Row:
    return {
        "seed": figures.get("seed", config.seed),
        "env_steps": 0,
        **{f"episode/{key}": figures[key] for key in ("return", "score", "length")},
        "episode/success": figures["success_rate"],
        **{f"achievements/{name}": rate for name, rate in figures["achievements"].items()},
    }


def _train(config: Config, env: Environment[Any, Any], params: Any, clock: Clock) -> Results:
    devices, teacher = choose_devices(config), teacher_for(config, env)
    if jax.process_count() > 1 and config.run_dir is None:
        raise InputError("Several processes need a run_dir that all of them can read.")
    members, under_way = members_of(config), threading.Event()
    seeds, tuning = [member.seed for member in members], tuning_of(config, members)
    with contextlib.ExitStack() as stack:
        # A new folder is made only once nothing can refuse the run any more.
        folder = stack.enter_context(_claimed(config)) if config.run_dir else None
        checkpoint = checkpoints.load_newest(folder.checkpoints) if folder else None
        with clock.timing("compile"):
            vocabulary, weights = progress.starting_point(config, env, params, checkpoint)
            agent = build_agent(config.agent, env, params, vocabulary)
            population = Population(agent, env, params, seeds, tuning, devices, teacher)
            say(check_memory(population))
            folder = folder or stack.enter_context(_claimed(config))
            stop, spare = (
                stack.enter_context(StopRequest()),
                stack.enter_context(ThreadPoolExecutor(1)),
            )
            say(f"Compiling for {folder.path}")
            evaluator = Evaluator(config, env, params, agent)
            start = _compile(population, evaluator, checkpoint, weights, spare, under_way)
        if checkpoint is not None:
            clock.add(checkpoint.notes["seconds"])
            say(f"Resuming from step {checkpoint.env_steps:,}.")
        wait_for_processes()  # every process has read the folder before the first one writes to it
        with _recording(
            config, folder, evaluator, checkpoint.env_steps if checkpoint else None
        ) as outputs:
            loop = TrainingLoop(population, start, vocabulary, outputs, clock)
            if loop.run(stop, under_way):
                stop.release()
                return _conclude(loop, outputs)
    stop.obey()


def _compile(
    population: Population,
    evaluator: Evaluator,
    checkpoint: checkpoints.Checkpoint | None,
    weights: Weights | None,
    spare: Executor,
    under_way: threading.Event,
) -> progress.Progress:
    """A compile leaves Python idle, so the smaller programs are traced meanwhile."""
    population.lower()
    fresh = spare.submit(population.init) if checkpoint is None else None
    if is_first_process():
        # With a warm cache the first update is moments away, and should not wait for this.
        spare.submit(under_way.wait, _WARM_START_SECONDS)
        weights_of_one = jax.eval_shape(lambda w: member_of(w, 0), population.shapes.weights)
        evaluator.compile_on(spare, weights_of_one, member_of(population.tuning, 0))
    population.compile()
    if checkpoint is not None:
        return progress.resume(population, checkpoint)
    assert fresh is not None
    return progress.begin(population, fresh.result(), weights)


def _conclude(loop: TrainingLoop, outputs: Outputs) -> Results:
    folder, summary = outputs.folder, {}
    if is_first_process():
        diverged = loop.diverged.tolist()
        weights = to_host(loop.progress.state.weights)
        figures = outputs.final_figures(weights, loop.env_steps, diverged)
        summary = outputs.finish(
            figures, loop.env_steps, diverged, loop.clock, loop.population.mesh.size
        )
    wait_for_processes()  # the others wait, since a process that leaves ends them all
    return Results(folder.path, summary, folder.rows() if summary else [])


@contextlib.contextmanager
def _claimed(config: Config) -> Iterator[RunFolder]:
    """The run's folder, locked, and holding nothing that these settings would spoil."""
    folder = RunFolder(config.run_dir or new_folder(config))
    with folder.locked() if is_first_process() else contextlib.nullcontext():
        folder.check_fits(config)
        yield folder


@contextlib.contextmanager
def _recording(
    config: Config, folder: RunFolder, evaluator: Evaluator, resumed_at: int | None
) -> Iterator[Outputs]:
    outputs = Outputs(config, folder, evaluator, resumed_at is not None)
    if not is_first_process():
        yield outputs
        return
    if resumed_at is not None:  # a resume need not repeat where the run's policy came from
        config = dataclasses.replace(config, init_from=folder.read_config().init_from)
    folder.write_config(dataclasses.replace(config, run_dir=str(folder.path)))
    folder.rewind(resumed_at)
    checkpoints.set_aside_newer(folder.checkpoints, resumed_at or 0)
    failed = True
    try:
        yield outputs
        failed = False
    finally:
        outputs.tracker.close("failed" if failed else "finished")
