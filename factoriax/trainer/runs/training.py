"""One whole run, from a config to its results."""

import contextlib
import dataclasses
import io
import logging
import math
import shlex
import signal
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from factoriax.trainer.building.algorithms import warn_of_unused
from factoriax.trainer.building.members import members_of
from factoriax.trainer.building.planning import describe_run, planned
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.config.schema import Config
from factoriax.trainer.host.background import abandon
from factoriax.trainer.host.hardware import is_first_process, wait_for_processes
from factoriax.trainer.host.process import Clock, say, use_compile_cache, without_x64
from factoriax.trainer.host.signals import StopRequest
from factoriax.trainer.runs.budget import progress_at
from factoriax.trainer.runs.earlier import with_earlier_settings
from factoriax.trainer.runs.finished import is_finished
from factoriax.trainer.runs.monitor import Monitor
from factoriax.trainer.runs.outputs import recording, untrained
from factoriax.trainer.runs.preparation import checked_devices, prepare
from factoriax.trainer.runs.repeating import command_for
from factoriax.trainer.runs.teaching import teach
from factoriax.trainer.storage.checkpoints import load_newest
from factoriax.trainer.storage.folder import Row, RunFolder, new_folder
from factoriax.trainer.storage.identity import Identity, identity_of
from factoriax.trainer.storage.trust import remember
from factoriax.trainer.tracking.tracker import requeue_unstarted_trial
from factoriax.trainer.tracking.trials import check_sweep, in_own_folder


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
    """Train as the command does, from its overrides or a mapping of them, and return the results.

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


def identity_asked(config: Config) -> Identity:
    """Return the identity of a new run with these settings. The run itself gives any warnings."""
    config = dataclasses.replace(config, run_dir=None)
    with contextlib.redirect_stderr(io.StringIO()), warnings.catch_warnings(), without_x64():
        use_compile_cache()
        remember(config)
        if config.init_from and RunFolder(config.init_from).path.exists():  # a resume needs none
            config = with_earlier_settings(config)
        return identity_of(planned(config)[0])


def _run(config: Config) -> Results:
    """The whole path of a run: plan, compile, teach, train and evaluate."""
    use_compile_cache()
    clock = Clock()
    remember(config)
    config, algorithm, tasks = planned(with_earlier_settings(in_own_folder(config)))
    check_sweep(members_of(config))
    remember(config)  # as it will be stored
    if config.run_dir and is_finished(config, done := RunFolder(config.run_dir)):
        return _results(done)
    devices = checked_devices(config, algorithm, tasks)

    with contextlib.ExitStack() as stack:
        # A new folder is made only once nothing can refuse the run any more.
        folder = stack.enter_context(_claimed(config)) if config.run_dir else None
        checkpoint = load_newest(folder.checkpoints) if folder else None
        stop = stack.enter_context(StopRequest())
        stack.callback(requeue_unstarted_trial, config, folder, stop)
        say(describe_run(config, tasks))

        with clock.timing("compile"):
            evaluator, training = prepare(config, algorithm, tasks, devices, checkpoint)
        searched: list[Row] = []
        if training and config.searches and checkpoint is None:
            with clock.timing("search"):
                searched = teach(training.population, training.progress, config.search)

        folder = folder or stack.enter_context(_claimed(config))
        reached = progress_at(checkpoint, folder)
        warn_of_unused(evaluator.algorithm)
        wait_for_processes()  # every process has read the folder before the first one writes to it
        outputs = stack.enter_context(recording(config, folder, evaluator, checkpoint, stop))
        outputs.log(searched)

        monitor = training and Monitor(training, outputs, clock, stop, reached)
        if monitor is None or _train(monitor):
            stop.release()
            if is_first_process():
                outputs.conclude(monitor.standing() if monitor else untrained(config), clock)
            wait_for_processes()  # the others wait, since a process that leaves ends them all
            return _results(folder)
    stop.obey()


def _train(monitor: Monitor) -> bool:
    """Train to the end of the budget, or save and return false on a request to stop."""
    progress, schedule = monitor.progress, monitor.schedule
    with monitor.running():
        going_on = not progress.unreported or _between_chunks(monitor)
        while going_on and progress.updates < schedule.budget:
            monitor.advance(schedule.chunk(progress.updates))
            going_on = _between_chunks(monitor)
    return going_on


def _between_chunks(monitor: Monitor) -> bool:
    """Save before validating, since that may fail, and again with what it has found."""
    if monitor.due("validate") or monitor.due("replay"):
        monitor.await_evaluation()
        if not monitor.go_on(save=monitor.due("checkpoint") or not monitor.has_saved):
            return False
    monitor.report()
    monitor.await_evaluation()
    return monitor.go_on(save=monitor.due("checkpoint"))


@contextlib.contextmanager
def _claimed(config: Config) -> Iterator[RunFolder]:
    """Give the run's folder, locked, and holding nothing that these settings would spoil."""
    folder = RunFolder(config.run_dir or new_folder(config))
    with folder.locked() if is_first_process() else contextlib.nullcontext():
        folder.check_fits(config)
        yield folder


def _results(folder: RunFolder) -> Results:
    summary = is_first_process() and folder.read_summary()
    return Results(folder.path, summary or {}, folder.rows() if summary else [])
