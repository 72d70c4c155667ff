"""The host's loop: compiled chunks, with logging, validation and saving between them."""

import dataclasses
import functools
import shlex
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from factoriax.building.members import ranked
from factoriax.building.objective import value_of
from factoriax.config.overrides import as_overrides
from factoriax.host.clock import Clock
from factoriax.host.hardware import is_first_process, max_over_processes, to_host
from factoriax.host.process import RunError, as_command, say
from factoriax.host.signals import StopRequest
from factoriax.runs.evaluator import member_of
from factoriax.runs.outputs import Outputs
from factoriax.runs.progress import Progress
from factoriax.runs.schedule import Schedule
from factoriax.storage import checkpoints
from factoriax.storage.folder import Row
from factoriax.tracking.display import activity, nth, progress_bar, show_score
from factoriax.training.population import Population
from factoriax.training.streams import VALIDATION

_SECONDS_PER_CHECKPOINT = 120  # with checkpoint.every_steps, only to the first one


@dataclasses.dataclass
class TrainingLoop:
    population: Population
    progress: Progress
    outputs: Outputs
    clock: Clock
    await_evaluation: Callable[["tqdm[Any]"], None] | None  # called once, after the first chunk

    def __post_init__(self) -> None:
        self.config = self.outputs.config
        self.schedule = Schedule(self.config, self.population.tasks)
        self.diverged = to_host(self.progress.state.diverged)
        self._saved_at, self._has_saved = time.monotonic(), False

    @property
    def env_steps(self) -> int:
        return self.progress.updates * self.config.steps_per_update

    @property
    def validation(self) -> dict[int, float]:
        """By seed, the best objective in validation of each member that has not diverged."""
        members, objective = self.outputs.members, self.progress.best.objective
        return {members[i].seed: float(objective[i]) for i in np.flatnonzero(~self.diverged)}

    def run(self, stop: StopRequest) -> bool:
        """Trains to the end of the budget, or saves and returns false on a request to stop."""
        progress, schedule, size = self.progress, self.schedule, self.config.steps_per_update
        stop.work_to_save = True
        with progress_bar(self.env_steps, max(self.env_steps, schedule.budget * size)) as bar:
            going_on = not progress.unreported or self._between_chunks(stop, bar)
            while going_on and progress.updates < schedule.budget:
                updates = schedule.chunk(progress.updates)
                with self.clock.timing("train"):
                    progress.state, progress.sums = self.population.advance(
                        progress.state, progress.sums, updates, schedule.budget
                    )
                progress.updates, progress.unreported = progress.updates + updates, True
                bar.update(updates * size)
                self._check_divergence()
                if progress.updates == updates:
                    self._check_devices_agree()
                going_on = self._between_chunks(stop, bar)
        return going_on

    def _between_chunks(self, stop: StopRequest, bar: "tqdm[Any]") -> bool:
        """Saves before it validates, since that may fail, and again with what it has found."""
        due = functools.partial(self.schedule.due, done=self.progress.updates)
        if due("validate") or due("replay"):
            self._await_evaluation(bar)
            if not self._go_on(stop, save=due("checkpoint") or not self._has_saved):
                return False
        if is_first_process():
            show_score(bar, self._report(bar))
        self.progress.unreported = False
        self._await_evaluation(bar)
        return self._go_on(stop, save=due("checkpoint"))

    def _await_evaluation(self, bar: "tqdm[Any]") -> None:
        if self.await_evaluation is not None:
            self.await_evaluation(bar)
        self.await_evaluation = None

    def _go_on(self, stop: StopRequest, save: bool) -> bool:
        """Saves if asked to, if it is time, or on a signal. False if the run is to stop."""
        signum, overdue = max_over_processes((stop.signum, self._checkpoint_overdue()))
        stop.signum = stop.signum or signum
        if signum or overdue or save:
            self._save()
            if not signum:  # one that came meanwhile need not wait for a validation
                (signum,) = max_over_processes((stop.signum,))
                stop.signum = stop.signum or signum
        if not signum or stop.waived():
            return True
        path = str(self.outputs.folder.path)
        plain = f"run_dir={path}" if shlex.quote(path) == path else None
        where = plain or as_command(as_overrides({"run_dir": path}))
        say(f"Saved at step {self.env_steps:,}. To go on, run the same with {where}")
        return False

    def _check_divergence(self) -> None:
        before, self.diverged = self.diverged, to_host(self.progress.state.diverged)
        if self.diverged.all():
            raise RunError(
                f"The loss became NaN or infinite by step {self.env_steps:,}. Any earlier "
                "checkpoint stays. Check that the reward is finite, or lower agent.lr."
            )
        for seed in self.population.seeds[self.diverged & ~before]:
            say(f"Warning: seed {seed} diverged by step {self.env_steps:,}. The others go on.")

    def _check_devices_agree(self) -> None:
        if fields := self.population.drifted(self.progress.state):
            raise RunError(
                f"The devices disagree on the shared state ({', '.join(fields)}). Pass gradients "
                "and the like through factoriax.training.mean_over_devices, or set devices=1."
            )

    def _report(self, bar: "tqdm[Any]") -> list[Row]:
        """Writes a row for each healthy member if one is due, and any replay."""
        progress, outputs = self.progress, self.outputs
        healthy = [int(index) for index in np.flatnonzero(~self.diverged)]
        if self.schedule.due("replay", progress.updates):
            best = ranked(self.validation)[0] - self.config.seed
            with activity("replaying", bar):
                evaluation = outputs.evaluate(to_host(progress.state.weights), best, VALIDATION)
                outputs.replay(evaluation, best, self.env_steps, f"replays/{self.env_steps}")
        validates = self.schedule.due("validate", progress.updates)
        if not (validates or self.schedule.due("log", progress.updates)):
            return []
        validation = self._validate(healthy, bar) if validates else {}
        envs = [task.env for task in self.population.tasks]
        rows = [
            {
                "seed": outputs.members[index].seed,
                "env_steps": self.env_steps,
                **member_of(progress.sums, index).row(envs, self.population.algorithm.name),
                **validation.get(index, {}),
            }
            for index in healthy
        ]
        progress.sums = jax.tree.map(np.zeros_like, progress.sums)
        outputs.log(rows)
        return rows

    def _validate(self, healthy: list[int], bar: "tqdm[Any]") -> dict[int, Row]:
        weights, rows = to_host(self.progress.state.weights), {}
        objective = np.full(len(self.diverged), np.nan)
        for position, index in enumerate(healthy):
            with activity(nth("validating", position, len(healthy)), bar):
                evaluation = self.outputs.evaluate(weights, index, VALIDATION)
            figures = self.outputs.evaluator.figures(evaluation)
            objective[index] = value_of(self.config.objective, figures)
            sections = {"eval": figures}
            sections |= {f"eval/{name}": own for name, own in figures.get("levels", {}).items()}
            rows[index] = {
                f"{section}/{key}": own[key]
                for section, own in sections.items()
                for key in ("return", "score", "success_rate")
            }
            rows[index]["eval/objective"] = float(objective[index])
        self.progress.best = self.progress.best.challenged(weights, objective)
        return rows

    def _checkpoint_overdue(self) -> bool:
        waited = time.monotonic() - self._saved_at
        timed = self.config.checkpoint.every_steps is None or not self._has_saved
        return timed and waited > _SECONDS_PER_CHECKPOINT

    def _save(self) -> None:
        self._check_devices_agree()
        progress, state = self.progress, to_host(self.progress.state)
        vocabulary = self.population.algorithm.spec.vocabulary
        if is_first_process():
            arrays = checkpoints.named(state=state, sums=progress.sums, best=progress.best)
            notes = {
                "vocabulary": vocabulary and dataclasses.asdict(vocabulary),
                "devices": self.population.mesh.size,
                "seconds": self.clock.seconds(),
                "unreported": progress.unreported,
                "code": self.outputs.code,
            }
            checkpoint = checkpoints.Checkpoint(self.env_steps, arrays, notes)
            folder, keep = self.outputs.folder.checkpoints, self.config.checkpoint.keep
            checkpoints.save(folder, checkpoint, keep, read_back=not self._has_saved)
        self._saved_at, self._has_saved = time.monotonic(), True
