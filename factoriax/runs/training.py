"""One whole run, from a config to its results."""

import contextlib
import dataclasses
import functools
import logging
import math
import shlex
import signal
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from factoriax import FactoriaxEnv
from factoriax.building import algorithms
from factoriax.building.devices import choose_devices
from factoriax.building.members import members_of
from factoriax.building.planning import describe_run, planned
from factoriax.config.loading import load_config
from factoriax.config.schema import Config
from factoriax.errors import InputError
from factoriax.features.vocabulary import FULL_VOCABULARY
from factoriax.host.background import abandon, in_background, result_of, wait_for
from factoriax.host.clock import Clock
from factoriax.host.hardware import is_first_process, to_host, wait_for_processes
from factoriax.host.memory import describe_memory
from factoriax.host.process import say, use_compile_cache, without_x64
from factoriax.host.signals import Ending, StopRequest
from factoriax.runs.earlier import check_plugins_fit, starting_point, with_earlier_settings
from factoriax.runs.evaluator import Evaluator
from factoriax.runs.finished import is_finished
from factoriax.runs.loop import TrainingLoop
from factoriax.runs.outputs import Outputs
from factoriax.runs.preparation import draw_training_tasks, prepare
from factoriax.runs.repeating import command_for
from factoriax.runs.teaching import taught
from factoriax.storage import checkpoints
from factoriax.storage.folder import Row, RunFolder, new_folder
from factoriax.storage.trust import has_plugins, remember
from factoriax.tracking.display import activity
from factoriax.tracking.tracker import requeue_unstarted_trial
from factoriax.tracking.trials import check_sweep, in_own_folder
from factoriax.training.algorithm import Algorithm, Spec
from factoriax.training.contract import weights_like
from factoriax.training.population import Population
from factoriax.training.tasks import Task


@dataclasses.dataclass(frozen=True)
class Results:
    """What `summary.json` and `metrics.jsonl` hold. On any process but the first, nothing."""

    run_dir: Path
    summary: dict[str, Any]
    metrics: list[Row]

    @property
    def objective(self) -> float:
        """What a sweep compares: the best objective in validation, as a mean over the members."""
        return float(self.summary.get("objective", math.nan))


def train(
    config: Mapping[str, Any] | Sequence[str] = (),
    *,
    config_dir: str | Path | None = None,
    config_name: str = "train",
) -> Results:
    """Trains as the command does, from its overrides or a mapping of them.

    `train({"level": "mining", "agent.lr": 1e-3})` is `train(["level=mining", "agent.lr=1e-3"])`.
    The other arguments are the command's `--config-dir` and `--config-name`.
    """
    overrides = _words(config) if isinstance(config, str) else config
    return run(load_config(*command_for(overrides, config_dir, config_name)))


def _words(command: str) -> list[str]:
    """Split as by a shell, except that a backslash is itself, as in a Windows path."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""
    return list(words)


def run(config: Config) -> Results:
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)  # it reports on its cache
    try:
        with without_x64():
            return _run(config)
    except KeyboardInterrupt:
        abandon(128 + signal.SIGINT)
        raise


def _run(config: Config) -> Results:
    use_compile_cache()
    clock = Clock()
    remember(config)
    config, algorithm, tasks = planned(with_earlier_settings(in_own_folder(config)))
    members = members_of(config)
    check_sweep(members)
    remember(config)  # as it will be stored
    if config.run_dir and is_finished(config, folder := RunFolder(config.run_dir)):
        summary = is_first_process() and folder.read_summary()
        return Results(folder.path, summary or {}, folder.rows() if summary else [])
    if algorithm.learns:
        return _train(config, algorithm, tasks, clock)
    if jax.process_count() > 1:
        raise InputError(f"agent={algorithm.name} only evaluates, and runs in one process.")
    evaluator = Evaluator(config, tasks, algorithm.bind(Spec(None, tasks[0].env.num_actions)))
    with _claimed(config) as folder, _recording(config, folder, evaluator, None) as outputs:
        say(describe_run(config, tasks))
        unvalidated = {member.seed: -math.inf for member in members}
        figures = outputs.final_figures((), 0, unvalidated)
        outputs.log([_baseline_row(config, one) for one in figures.get("per_seed", [figures])])
        summary = outputs.finish(figures, 0, unvalidated, clock, 1)
        return Results(folder.path, summary, folder.rows())


def _baseline_row(config: Config, figures: dict[str, Any]) -> Row:
    return {
        "seed": figures.get("seed", config.seed),
        "env_steps": 0,
        **{f"episode/{key}": figures[key] for key in ("return", "score", "length")},
        "episode/success": figures["success_rate"],
        **{
            f"levels/{level}/{key.removesuffix('_rate')}": value
            for level, own in figures.get("levels", {}).items()
            for key, value in own.items()
        },
        **{f"achievements/{name}": rate for name, rate in figures["achievements"].items()},
    }


def _train(config: Config, algorithm: Algorithm, tasks: Sequence[Task], clock: Clock) -> Results:
    check_sizes = functools.partial(algorithms.check_sizes, config, algorithm, tasks)
    devices = choose_devices(config, check_sizes)
    if jax.process_count() > 1 and config.run_dir is None:
        raise InputError("Several processes need a run_dir that all of them can read.")
    if has_plugins(config.agent):  # before the compile that finds the levels' vocabulary
        asks = algorithm.wanted_vocabulary and isinstance(tasks[0].env, FactoriaxEnv)
        weights_like(algorithms.bound(algorithm, tasks, FULL_VOCABULARY if asks else None))
    seeds = [member.seed for member in members_of(config)]
    with contextlib.ExitStack() as stack:
        # A new folder is made only once nothing can refuse the run any more.
        folder = stack.enter_context(_claimed(config)) if config.run_dir else None
        checkpoint = checkpoints.load_newest(folder.checkpoints) if folder else None
        if checkpoint is not None:
            check_plugins_fit(config, algorithm, tasks, checkpoint, len(seeds))
        stop = stack.enter_context(StopRequest())
        say(describe_run(config, tasks))
        stack.callback(requeue_unstarted_trial, config, folder, stop)
        with clock.timing("compile"):
            draw_training_tasks(tasks)
        with clock.timing("compile"), activity("Compiling"):
            algorithm, weights = result_of(
                in_background(starting_point, config, algorithm, tasks, checkpoint)
            )
            evaluator = Evaluator(config, tasks, algorithm)
            population = Population(algorithm, tasks, seeds, evaluator.hyperparameters, devices)
            prepared = prepare(population, evaluator, checkpoint, weights)
            population, start, needed, evaluation = prepared
        searched: list[Row] = []
        if config.searches and checkpoint is None:
            with clock.timing("search"):
                start.state, searched = taught(population, start.state, config.search)
        folder = folder or stack.enter_context(_claimed(config))
        algorithms.warn_of_unused(algorithm)
        say(f"Training in {folder.path}")
        if checkpoint is not None:
            clock.add(checkpoint.notes["seconds"])
            say(f"Resuming from step {checkpoint.env_steps:,}.")
        elif folder.metrics.exists():
            say("Starting over, since the earlier attempt left no checkpoint.")

        def await_evaluation(bar: Any) -> None:
            """So that one which cannot fit ends the run now, and not after its training."""
            if evaluation is not None:
                with activity("compiling the evaluation", bar):
                    compiled = wait_for(evaluation, give_up=lambda: stop.signum)
                if compiled:
                    say(describe_memory(needed, evaluation.result()[1]))

        wait_for_processes()  # every process has read the folder before the first one writes to it
        resumed_at = checkpoint.env_steps if checkpoint else 0
        reported = resumed_at - start.unreported if checkpoint else None
        with _recording(config, folder, evaluator, reported, stop) as outputs:
            if is_first_process():
                checkpoints.set_aside_newer(folder.checkpoints, resumed_at)
                if searched:
                    outputs.log(searched)
            loop = TrainingLoop(population, start, outputs, clock, await_evaluation)
            if loop.run(stop):
                stop.release()
                return _conclude(loop, outputs)
    stop.obey()


def _conclude(loop: TrainingLoop, outputs: Outputs) -> Results:
    folder, summary = outputs.folder, {}
    if is_first_process():
        weights = to_host(loop.progress.state.weights)
        figures = outputs.final_figures(weights, loop.env_steps, loop.validation)
        summary = outputs.finish(
            figures, loop.env_steps, loop.validation, loop.clock, loop.population.mesh.size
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
    config: Config,
    folder: RunFolder,
    evaluator: Evaluator,
    resumed_at: int | None,
    stop: StopRequest | None = None,
) -> Iterator[Outputs]:
    """`resumed_at` is the last step whose rows stay."""
    outputs = Outputs(config, folder, evaluator, resumed_at is not None)
    if not is_first_process():
        yield outputs
        return
    folder.write_config(dataclasses.replace(config, run_dir=str(folder.path)))
    folder.rewind(resumed_at)
    ending: Ending = "failed"
    try:
        yield outputs
        ending = stop.ending if stop else "finished"
    except KeyboardInterrupt:
        ending = "interrupted"
        raise
    except SystemExit:  # from the handler of a signal
        ending = stop.ending if stop and stop.signum else "preempted"
        raise
    finally:
        outputs.tracker.close(ending)
