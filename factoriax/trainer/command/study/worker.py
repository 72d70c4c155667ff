"""One worker's part in a study: it draws trials, trains them, and tells the study how they did.

A batch is the trials that train in one run, as its members. They differ only in traced settings.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
import optuna
from omegaconf import DictConfig
from optuna.exceptions import ExperimentalWarning
from optuna.samplers import PartialFixedSampler
from optuna.trial import FrozenTrial, Trial, TrialState

from factoriax.common.settings import convert
from factoriax.errors import InputError, UnknownNameError
from factoriax.trainer.command.study.finals import conclude, described
from factoriax.trainer.command.study.launching import StudyConfig, count_workers, study_config
from factoriax.trainer.command.study.planner import Planner, ignored_keys, traced_keys
from factoriax.trainer.command.study.pruning import LeadersPruner
from factoriax.trainer.command.study.space import Point, expression_of, rounded, suggested, words_of
from factoriax.trainer.command.study.storage import is_at_work, open_study, worker_name
from factoriax.trainer.config.composing import Request
from factoriax.trainer.config.schema import Config
from factoriax.trainer.host.process import RunError, say
from factoriax.trainer.plugins import TARGET, import_target
from factoriax.trainer.runs import training
from factoriax.trainer.runs.planning import Plan
from factoriax.trainer.runs.stopping import Validation
from factoriax.trainer.tracking.objectives import CONFIRMATION_KEY, reaches_target

_ON_A_CARD = 4  # trials side by side. More would leave a study of 20 too few shapes to compare.
_MOST_REFUSALS = 30  # in a row


def work(request: Request, job: DictConfig) -> None:
    """Run this job's share of a study's trials, and then the finals if no other trial is running.

    Args:
        request: What the whole command asked for.
        job: Hydra's own config for this worker.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    warnings.filterwarnings("ignore", category=ExperimentalWarning)
    config, workers = study_config(job), count_workers(job)
    if workers != config.n_jobs:
        say("Note: hydra.sweeper.n_jobs needs a launcher, so one worker runs all the trials.")
    planner = Planner(request, config, job)
    worker = Worker(config, planner)
    with worker_name(planner.folder) as name:
        worker.run(name, len(range(job.job.num, config.n_trials, workers)))
        running = worker.study.get_trials(states=(TrialState.RUNNING,))
        others = {trial.user_attrs["worker"] for trial in running if "worker" in trial.user_attrs}
        if any(is_at_work(planner.folder, other) for other in others):
            say("Other workers are still training. The last of them runs the finalists.")
        else:
            conclude(worker.study, config, planner)


class Worker:
    """Runs trials of a study that other workers may share.

    A trial's attributes are its `worker`, the `overrides` and the `run` that it trained with, and
    its `env_steps`. One that could not be planned has the reason as `refused`.
    """

    def __init__(self, config: StudyConfig, planner: Planner) -> None:
        self._config, self._planner, settings = config, planner, planner.base.settings
        _check(config, settings)
        self._is_timed = settings.objective == "seconds_to_target" or bool(settings.stop.seconds)
        self._sampler(0)  # so that a wrong key shows before the study is made
        pruner = _made(LeadersPruner, config.pruner, "pruner", optuna.pruners.BasePruner)
        self._side_by_side = self._batch_size()
        self.study, self._storage = open_study(config, settings, planner.folder, pruner)
        stored = {k: one for trial in self.study.trials for k, one in trial.distributions.items()}
        self._search = planner.search(stored)
        self._traced = {k for k in self._search.space if k.lstrip("+") in traced_keys(planner.base)}
        self._refusals = 0

    def _batch_size(self) -> int:
        asked, is_alone = self._config.side_by_side, len(self._planner.base.members) == 1
        can_share = is_alone and not self._is_timed and self._config.cost != "seconds"
        if not can_share and (asked or 1) > 1:
            raise InputError(
                "hydra.sweeper.side_by_side needs trials of one member each, and none that are "
                "judged or stopped by seconds, since members share their time."
            )
        return asked or (_ON_A_CARD if can_share and jax.default_backend() != "cpu" else 1)

    def run(self, name: str, count: int) -> None:
        """Go on until `count` trials bear this worker's name, and none of them is unfinished."""
        space = self._search.space
        say("Searching " + " ".join(f"{key}={expression_of(space[key])}" for key in space))
        while True:
            own = [one for one in self.study.trials if one.user_attrs.get("worker") == name]
            own = [one for one in own if "refused" not in one.user_attrs]
            batch = [self._reopened(one) for one in own if one.state == TrialState.RUNNING]
            if not batch and len(own) >= count:
                return
            size = min(self._side_by_side if self._traced else 1, count - len(own))
            self._run_batch(name, batch or [self._ask(name)], len(batch) or size, count)

    def _reopened(self, trial: FrozenTrial) -> Trial:
        say(f"Trial {trial.number} was stopped, and goes on.")
        study = self._storage.get_study_id_from_name(self.study.study_name)
        trial_id = self._storage.get_trial_id_from_study_id_trial_number(study, trial.number)
        return Trial(self.study, trial_id)

    def _ask(self, name: str) -> Trial:
        (trial := self.study.ask()).set_user_attr("worker", name)
        return trial

    def _sampler(self, number: int) -> optuna.samplers.BaseSampler:
        """Return a trial's own sampler, so that workers with one seed draw different trials."""
        given = dict(self._config.sampler)
        if (
            seed := convert(int | None, given.get("seed"), "hydra.sweeper.sampler.seed")
        ) is not None:
            given["seed"] = int(np.random.SeedSequence([seed % 2**32, number]).generate_state(1)[0])
        return _made(optuna.samplers.TPESampler, given, "sampler", optuna.samplers.BaseSampler)

    def _draw(self, trial: Trial, keys: Sequence[str], fixed: Point) -> Point:
        """Return the trial's values for these keys. It keeps those that it has drawn already."""
        self.study.sampler = PartialFixedSampler(fixed, self._sampler(trial.number))
        return {key: suggested(trial, key, self._search.space[key]) for key in keys}

    def _drawn(self, name: str, batch: list[Trial], size: int) -> list[Point]:
        """Draw a shape, fill the batch with trials of it, and return each one's values.

        A traced key is drawn only if it has an effect with that shape.
        """
        search, first = self._search, batch[0]
        earlier = self.study.get_trials(deepcopy=False)[: first.number]
        start = search.start if all("refused" in one.user_attrs for one in earlier) else {}
        shape = self._draw(first, [key for key in search.space if key not in self._traced], start)
        plan = self._planner.plan(words_of(shape))[0] if shape else self._planner.base
        reasons = ignored_keys(plan)
        of_another = (search.by_default & self._traced) - traced_keys(plan)  # another algorithm
        used = [key for key in search.space if key.lstrip("+") not in {*reasons, *of_another}]
        for key in sorted(search.space.keys() - search.by_default - {*used}):
            say(f"Note: trial {first.number} leaves out {key}, since {reasons[key.lstrip('+')]}.")
        traced = [key for key in used if key in self._traced]
        points = [shape | self._draw(first, traced, start)]
        while len(points) < (size if traced else len(batch)):
            if len(points) == len(batch):
                batch.append(self._ask(name))
            points.append(self._draw(batch[len(points)], [*shape, *traced], shape))
        return [{key: point[key] for key in used} for point in points]

    def _run_batch(self, name: str, batch: list[Trial], size: int, count: int) -> None:
        try:
            points = self._drawn(name, batch, size)
            planned = self._planner.plan(self._words(points))
        except InputError as error:
            return self._refuse(batch, error)
        self._refusals = 0
        for trial, point in zip(batch, points, strict=True):
            trial.set_user_attr("overrides", words_of(point))
            say(f"Trial {trial.number}: {' '.join(words_of(point))}")
        try:
            with self._planner.placed(planned, str(batch[0].number), self._search.space) as plan:
                judge = _Judge(self.study, batch, plan, self._is_timed)
                results = training.run(plan, callback=None if self._config.cost else judge)
        except (InputError, RunError) as error:
            for trial in batch:
                self._fail(trial, str(error))
        else:
            summary = results.summary
            each = summary["members"] if len(batch) > 1 else [summary]
            for trial, outcome in zip(batch, each, strict=True):
                self._tell(trial, outcome, results)
        failed = self.study.get_trials(deepcopy=False, states=(TrialState.FAIL,))
        failures = sum(trial.user_attrs.get("worker") == name for trial in failed)
        if failures > self._config.max_failure_rate * max(count, failures):
            raise RunError("More trials have failed than hydra.sweeper.max_failure_rate allows.")

    def _words(self, points: Sequence[Point]) -> list[str]:
        """Return the overrides of the run whose members have these values."""
        if len(points) == 1:
            return words_of(points[0])
        shape = {key: value for key, value in points[0].items() if key not in self._traced}
        each = {
            f"members.each.{key.lstrip('+')}": [rounded(point[key]) for point in points]
            for key in points[0]
            if key in self._traced
        }
        return words_of(shape | each)

    def _refuse(self, batch: Sequence[Trial], error: InputError) -> None:
        """Record settings that cannot run. The sampler avoids pruned ones, but not failed ones."""
        for trial in batch:
            trial.set_user_attr("refused", str(error))
            self.study.tell(trial, state=TrialState.PRUNED)
        if isinstance(error, UnknownNameError):  # it is mistyped, and no other draw would mend it
            raise error
        say(f"Trial {batch[0].number} has invalid settings, so another is drawn. {error}")
        self._refusals += 1
        if self._refusals >= _MOST_REFUSALS:
            raise InputError(f"{_MOST_REFUSALS} trials in a row were invalid. The last: {error}")

    def _fail(self, trial: Trial, cause: str) -> None:
        self.study.tell(trial, state=TrialState.FAIL)
        say(f"Trial {trial.number} failed: {cause}")

    def _tell(self, trial: Trial, outcome: Mapping[str, Any], results: training.Results) -> None:
        """Give the study a trial's outcome, which is its run's summary or its member's part."""
        summary = results.summary
        trial.set_user_attr("run", results.run_dir.name)
        trial.set_user_attr("env_steps", summary["env_steps"])
        if outcome.get("diverged") or outcome["objective"] is None:
            return self._fail(trial, "It diverged.")
        if self._planner.base.settings.ranks_by_cost:
            # TPE then ranks those that missed by how near they came. It would otherwise prefer any
            # finished trial to a pruned one, and of two pruned ones that which ran for longer.
            trial.set_constraint("shortfall", max(-outcome["objective"], 0.0))
        if summary.get("stopped") == "callback" and outcome["steps_to_target"] is None:
            self.study.tell(trial, state=TrialState.PRUNED)
            return say(f"Trial {trial.number} is pruned at step {summary['env_steps']:,}.")
        values = [outcome["objective"]]
        if cost := self._config.cost:
            values.append(summary["env_steps"] if cost == "steps" else summary["seconds"]["train"])
        self.study.tell(trial, values)
        say(f"Trial {trial.number}: {described(values[0], self._planner.base.settings)}.")


class _Judge:
    """A run's callback. It reports each validation, and stops the run once no trial needs it."""

    def __init__(
        self, study: optuna.Study, batch: Sequence[Trial], plan: Plan, is_timed: bool
    ) -> None:
        self._settings, self._is_timed, self._is_alone = plan.settings, is_timed, len(batch) == 1
        self._open = {member.seed: one for member, one in zip(plan.members, batch, strict=False)}
        trials = study.get_trials(deepcopy=False)
        self._reported = {one.number: {*trials[one.number].intermediate_values} for one in batch}

    def __call__(self, validation: Validation) -> bool:
        step = round(1000 * validation.seconds) if self._is_timed else validation.env_steps
        for seed, trial in [*self._open.items()]:
            row = dict(validation.members.get(seed, {}))
            if not (self._is_alone or row):  # it has diverged
                del self._open[seed]
                continue
            if step not in self._reported[trial.number]:  # a resumed run repeats some
                self._reported[trial.number].add(step)
                trial.report(
                    validation.objective if self._is_alone else row["eval/objective"], step
                )
            is_there = row.get(CONFIRMATION_KEY) and reaches_target(row, self._settings)
            if (is_there and not self._is_alone) or trial.should_prune():
                del self._open[seed]
        return not self._open


def _check(config: StudyConfig, settings: Config) -> None:
    if config.cost and settings.ranks_by_cost:
        raise InputError(
            f"objective={settings.objective} is a cost already, so it takes no hydra.sweeper.cost."
        )
    if config.cost and config.pruner:
        raise InputError("Optuna cannot prune a study of score and cost, so it takes no pruner.")


def _made(default: type, given: Mapping[str, Any], key: str, kind: type) -> Any:
    """Return the sampler or the pruner that a section of `hydra.sweeper` describes."""
    arguments, key = dict(given), f"hydra.sweeper.{key}"
    make = import_target(arguments.pop(TARGET), key) if TARGET in arguments else default
    try:
        made = make(**arguments)
    except (TypeError, ValueError, ImportError) as error:
        raise InputError(f"Cannot make {key}: {error}") from None
    if not isinstance(made, kind):
        raise InputError(f"{key}.{TARGET} must name a subclass of Optuna's {kind.__name__}.")
    return made
