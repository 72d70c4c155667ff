"""What the host does around the compiled updates: checking, logging, validating and saving."""

import contextlib
import dataclasses
import math
import statistics
import time
from collections.abc import Iterator
from typing import get_args

import jax
import numpy as np

from factoriax.common.streams import VALIDATION
from factoriax.common.trees import rows_of
from factoriax.trainer.building.members import ranked, value_of
from factoriax.trainer.host.background import wait_for
from factoriax.trainer.host.hardware import describe_memory, is_first_process, max_over_processes
from factoriax.trainer.host.process import Clock, RunError, say
from factoriax.trainer.host.signals import StopRequest
from factoriax.trainer.loop.algorithm import Weights
from factoriax.trainer.runs.advice import after_saving
from factoriax.trainer.runs.evaluator import unused_purposes
from factoriax.trainer.runs.outputs import Outputs, Standing
from factoriax.trainer.runs.preparation import Training
from factoriax.trainer.runs.progress import last_progress
from factoriax.trainer.runs.schedule import Schedule, note_smaller_validations, validation_episodes
from factoriax.trainer.runs.stopping import Callback, Reason, Validation
from factoriax.trainer.storage import checkpoints
from factoriax.trainer.storage.folder import Row
from factoriax.trainer.tracking.display import activity, nth, progress_bar, show_score
from factoriax.trainer.tracking.objectives import CONFIRMATION_KEY, reaches_target

_SECONDS_PER_CHECKPOINT = 120  # with checkpoint.every_steps, only to the first one
_REASONS: tuple[Reason | None, ...] = (None, *get_args(Reason))


class Monitor:
    """`training.py` says in which order these are called."""

    def __init__(
        self,
        training: Training,
        outputs: Outputs,
        clock: Clock,
        stop: StopRequest,
        reached: float = 0.0,
        callback: Callback | None = None,
    ) -> None:
        self._callback = callback
        self._reached = reached  # the `Envs.progress` of the last update
        self.population, self.progress, self._update_bytes, self._evaluation = training
        self.outputs, self.clock, self.stop = outputs, clock, stop
        self.plan, self.settings = outputs.plan, outputs.plan.settings
        self.schedule = Schedule(self.settings, self.population.tasks)
        self._episodes = validation_episodes(self.settings, self.population.tasks)
        self.diverged = self.progress.fetched("diverged")
        self._saved_at, self.has_saved = time.monotonic(), False
        in_use = self._update_bytes * len(self.population.mesh.local_devices)
        keep = self.settings.checkpoint.keep
        self._saver = checkpoints.Saver(outputs.folder.checkpoints, keep, in_use)

    @property
    def env_steps(self) -> int:
        return self.progress.updates * self.settings.steps_per_update

    @property
    def validation(self) -> dict[int, float]:
        """By seed, the best objective in validation of each member that has not diverged."""
        members, objective = self.plan.members, self.progress.best.objective
        return {members[i].seed: float(objective[i]) for i in np.flatnonzero(~self.diverged)}

    def standing(self) -> Standing:
        weights = self.progress.fetched("weights")
        devices, stopped = self.population.mesh.size, self.progress.stopped
        return Standing(weights, self.env_steps, self.validation, devices, stopped)

    @property
    def is_over(self) -> bool:
        """Whether no update is left to make."""
        return self.progress.stopped is not None or self.progress.updates >= self.schedule.budget

    def due(self, event: str) -> bool:
        return self.schedule.due(event, self.progress.updates, self.progress.stopped is not None)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Show a progress bar, and let a signal wait for a checkpoint."""
        note_smaller_validations(self.settings, self.population.tasks)
        say(f"Training in {self.outputs.folder.path}")
        self.clock.add(self.progress.earlier_seconds)
        self._reconsider_stop()
        self.stop.work_to_save = True
        total = max(self.env_steps, self.schedule.budget * self.settings.steps_per_update)
        # Leaving the saver waits for the last checkpoint, so the summary never precedes it.
        with self._saver, progress_bar(self.env_steps, total) as self._bar:
            yield

    def advance(self) -> None:
        """Run compiled updates until anything is due, and check that the members are sound."""
        progress, updates = self.progress, self._chunk()
        with self.clock.timing("train"):
            progress.states, progress.sums = self.population.advance(
                progress.states, progress.sums, updates, self.schedule.budget, self._reached
            )
        progress.updates, progress.unreported = progress.updates + updates, True
        self._reached = last_progress(progress.updates, self.schedule.budget, self._reached)
        self._bar.update(updates * self.settings.steps_per_update)
        self._check_divergence()
        if progress.updates == updates:
            self._check_devices_agree()
        if self.settings.stop.seconds is not None:
            self._decide("seconds" if self._is_out_of_time() else None)

    def await_evaluation(self) -> None:
        """Wait for its compile, so that one which cannot fit ends the run now, and not later."""
        if self._evaluation is not None:
            with activity("compiling the evaluation", self._bar):
                compiled = wait_for(self._evaluation, give_up=lambda: self.stop.signum)
            if compiled:
                say(describe_memory(self._update_bytes, self._evaluation.result()[1]))
        self._evaluation = None

    def report(self) -> None:
        """Validate, make a replay and write a row of metrics for each member, as they are due."""
        validates, rows = self.due("validate"), []
        if is_first_process():
            show_score(self._bar, rows := self._report())
        if validates:
            self._decide(self._reason_after(rows) if is_first_process() else None)
        self.progress.unreported = False

    def go_on(self, save: bool) -> bool:
        """Save if asked to, if it is time, or on a signal. Return false if the run is to stop."""
        self._saver.check()
        stop = self.stop
        signum, overdue = max_over_processes((stop.signum, self._checkpoint_overdue()))
        stop.signum = stop.signum or signum
        if signum or overdue or save:
            self._save()
            if not signum:  # one that came meanwhile need not wait for a validation
                (signum,) = max_over_processes((stop.signum,))
                stop.signum = stop.signum or signum
        if signum:
            self._saver.wait()  # whoever sent it may end the process next
        if not signum or stop.waived():
            return True
        say(after_saving(self.env_steps, str(self.outputs.folder.path)))
        return False

    def _chunk(self) -> int:
        """Return the updates to run next: with a limit on time, no more than are likely to fit."""
        done, limit = self.progress.updates, self.settings.stop.seconds
        updates = self.schedule.chunk(done)
        if limit is None:
            return updates
        spent = self.outputs.seconds
        fitting = math.ceil(min((limit - spent) * done / spent, updates)) if spent else 1
        return max_over_processes((max(fitting, 1) if is_first_process() else 0,))[0]

    def _decide(self, reason: Reason | None) -> None:
        """Let the first process say for all of them whether the run stops here. All must call it.

        At the end of its budget a run has only the target for a reason, since it ends in any case.
        """
        if self.progress.updates >= self.schedule.budget and reason != "target":
            reason = None
        (index,) = max_over_processes((_REASONS.index(reason) if is_first_process() else 0,))
        self.progress.stopped = _REASONS[index]

    def _is_out_of_time(self) -> bool:
        limit = self.settings.stop.seconds
        return limit is not None and self.outputs.seconds >= limit

    def _is_at_target(self) -> bool:
        return self.validation.keys() <= self.outputs.scoreboard.hits.keys()

    def _reason_after(self, rows: list[Row]) -> Reason | None:
        """Show a validation's rows to the callback, and return why the run stops, if it does."""
        objective = statistics.fmean(row["eval/objective"] for row in rows)
        members = {row["seed"]: dict(row) for row in rows}
        validation = Validation(self.env_steps, self.outputs.seconds, objective, members)
        is_asked_to = self._callback is not None and self._callback(validation)
        if self._is_at_target():
            return "target"
        return self.progress.stopped or ("callback" if is_asked_to else None)

    def _reconsider_stop(self) -> None:
        """Keep the stop in the checkpoint of a resumed run only if its reason still holds."""
        if (reason := self.progress.stopped) is None:
            return
        summary = self.outputs.folder.read_summary()
        has_concluded = summary is not None and summary["env_steps"] == self.env_steps
        holds = {
            "target": self._is_at_target(),
            "seconds": self._is_out_of_time(),
            "callback": self._callback is not None and not has_concluded,
        }
        self._decide(reason if holds.get(reason) else None)

    def _check_divergence(self) -> None:
        before, self.diverged = self.diverged, self.progress.fetched("diverged")
        if self.diverged.all():
            raise RunError(
                f"The loss became NaN or infinite by step {self.env_steps:,}. Any earlier "
                "checkpoint stays. Check that the reward is finite, or lower agent.lr."
            )
        for seed in self.population.seeds[self.diverged & ~before]:
            say(f"Warning: seed {seed} diverged by step {self.env_steps:,}. The others go on.")

    def _check_devices_agree(self) -> None:
        if fields := self.population.drifted(self.progress.states):
            raise RunError(
                f"The devices disagree on the shared state ({', '.join(fields)}). Pass gradients "
                "and the like through factoriax.training.mean_over_devices, or set devices=1."
            )

    def _report(self) -> list[Row]:
        progress, outputs = self.progress, self.outputs
        healthy = [int(index) for index in np.flatnonzero(~self.diverged)]
        if self.due("replay"):
            best = ranked(self.validation)[0] - self.settings.seed
            with activity("replaying", self._bar):
                weights = progress.fetched("weights")
                evaluation = outputs.evaluate(weights, best, VALIDATION, self._episodes)
                outputs.replay(evaluation, best, self.env_steps, f"replays/{self.env_steps}")
        validates = self.due("validate")
        if not (validates or self.due("log")):
            return []
        validation = self._validate(healthy) if validates else {}
        envs = [task.env for task in self.population.tasks]
        rows = [
            {
                "seed": self.plan.members[index].seed,
                "env_steps": self.env_steps,
                **rows_of(progress.sums, index).row(envs, self.population.algorithm.name),
                **validation.get(index, {}),
            }
            for index in healthy
        ]
        progress.sums = jax.tree.map(np.zeros_like, progress.sums)
        outputs.log(rows)
        return rows

    def _validate(self, healthy: list[int]) -> dict[int, Row]:
        weights, rows = self.progress.fetched("weights"), {}
        objective = np.full(len(self.diverged), np.nan)
        for position, index in enumerate(healthy):
            with activity(nth("validating", position, len(healthy)), self._bar):
                rows[index] = self._validation_of(weights, index)
            objective[index] = rows[index]["eval/objective"]
        self.progress.best = self.progress.best.updated(weights, objective)
        return rows

    def _validation_of(self, weights: Weights, index: int) -> Row:
        """Return one member's figures. If they are the first to reach the target, they may be
        lucky, so those of a full set of other episodes take their place.
        """
        if self.settings.stop.target is None:
            return self._figures(weights, index, VALIDATION, self._episodes)
        # New episodes each time, or a few hard ones could keep a good policy from the target.
        first, second = unused_purposes(self.progress.updates)
        row = self._figures(weights, index, first, self._episodes)
        has_hit = self.plan.members[index].seed in self.outputs.scoreboard.hits
        if has_hit or not reaches_target(row, self.settings):
            return row
        confirmation = self._figures(weights, index, second, self.settings.eval.episodes)
        return confirmation | {CONFIRMATION_KEY: 1}

    def _figures(self, weights: Weights, index: int, purpose: int, episodes: int) -> Row:
        evaluation = self.outputs.evaluate(weights, index, purpose, episodes)
        metrics = self.outputs.evaluator.metrics(evaluation)
        sections = {"eval": metrics}
        sections |= {f"eval/{name}": own for name, own in metrics.get("levels", {}).items()}
        row = {
            f"{section}/{key}": own[key]
            for section, own in sections.items()
            for key in ("return", "score", "success_rate")
        }
        row |= {f"eval/{item}/score": score for item, score in metrics.get("by_item", {}).items()}
        return row | {"eval/objective": value_of(self.settings.measure, metrics)}

    def _checkpoint_overdue(self) -> bool:
        waited = time.monotonic() - self._saved_at
        timed = self.settings.checkpoint.every_steps is None or not self.has_saved
        return timed and waited > _SECONDS_PER_CHECKPOINT

    def _save(self) -> None:
        self._saver.wait()  # before the state is fetched, or the host would hold two copies
        self._check_devices_agree()
        progress, state = self.progress, self.progress.fetched()
        vocabulary = self.population.algorithm.spec.vocabulary
        if is_first_process():
            arrays = checkpoints.named(state=state, sums=progress.sums, best=progress.best)
            del state  # so that saving can free its arrays
            notes = {
                "vocabulary": vocabulary and dataclasses.asdict(vocabulary),
                "devices": self.population.mesh.size,
                "seconds": self.clock.seconds(),
                "unreported": progress.unreported,
                "stopped": progress.stopped,
                "progress": self._reached,
                "code": dict(self.plan.identity.code),
            }
            checkpoint = checkpoints.Checkpoint(self.env_steps, arrays, notes)
            self._saver.save(checkpoint)
            if self.settings.is_timed:  # or the writing would slow the updates beside it
                self._saver.wait()
        self._saved_at, self.has_saved = time.monotonic(), True
