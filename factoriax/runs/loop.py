"""The host's loop: compiled chunks, with logging, validation and saving between them."""

import dataclasses
import shlex
import threading
import time

import jax
import numpy as np

from factoriax.agents.networks.vocabulary import Vocabulary
from factoriax.agents.population import Population
from factoriax.agents.streams import VALIDATION
from factoriax.runs import checkpoints
from factoriax.runs.clock import Clock
from factoriax.runs.display import progress_bar, show_score
from factoriax.runs.evaluator import member_of
from factoriax.runs.folder import Row
from factoriax.runs.hardware import is_first_process, max_over_processes, to_host
from factoriax.runs.outputs import Outputs
from factoriax.runs.process import RunError, say
from factoriax.runs.progress import Progress
from factoriax.runs.schedule import Schedule
from factoriax.runs.signals import StopRequest

_SECONDS_PER_CHECKPOINT = 120  # unless checkpoint.every_steps is set


@dataclasses.dataclass
class TrainingLoop:
    population: Population
    progress: Progress
    vocabulary: Vocabulary | None
    outputs: Outputs
    clock: Clock

    def __post_init__(self) -> None:
        self.config = self.outputs.config
        self.schedule = Schedule(self.config, self.population.learner.params)
        self.diverged = to_host(self.progress.state.diverged)
        self._saved_at = time.monotonic()

    @property
    def env_steps(self) -> int:
        return self.progress.updates * self.config.agent.steps_per_update

    def run(self, stop: StopRequest, under_way: threading.Event) -> bool:
        """Trains to the end of the budget, or saves and returns false on a request to stop."""
        progress, schedule, size = self.progress, self.schedule, self.config.agent.steps_per_update
        with progress_bar(self.env_steps, max(self.env_steps, schedule.budget * size)) as bar:
            while progress.updates < schedule.budget:
                updates = schedule.chunk(progress.updates)
                with self.clock.timing("train"):
                    progress.state, progress.tally = self.population.advance(
                        progress.state, progress.tally, updates, schedule.budget
                    )
                progress.updates += updates
                under_way.set()
                self._check_divergence()
                if is_first_process():
                    show_score(bar, self._report())
                bar.update(updates * size)
                signum, overdue = max_over_processes((stop.signum, self._checkpoint_overdue()))
                if signum:
                    stop.signum = stop.signum or signum
                if signum or overdue or schedule.due("checkpoint", progress.updates):
                    self._save()
                if signum and not stop.waived():
                    where = shlex.quote(f"run_dir={self.outputs.folder.path}")
                    say(f"Saved at step {self.env_steps:,}. To go on, run the same with {where}")
                    return False
        return True

    def _check_divergence(self) -> None:
        before, self.diverged = self.diverged, to_host(self.progress.state.diverged)
        if self.diverged.all():
            raise RunError(
                f"The loss became NaN or infinite by step {self.env_steps:,}. Any earlier "
                "checkpoint stays. Check that the reward is finite, or lower agent.lr."
            )
        for seed in self.population.seeds[self.diverged & ~before]:
            say(f"Warning: seed {seed} diverged by step {self.env_steps:,}. The others go on.")

    def _report(self) -> list[Row]:
        """Writes a row for each healthy member if one is due, and any replay."""
        progress, outputs = self.progress, self.outputs
        healthy = [int(index) for index in np.flatnonzero(~self.diverged)]
        if self.schedule.due("replay", progress.updates):
            evaluation = outputs.evaluate(to_host(progress.state.weights), healthy[0], VALIDATION)
            outputs.replay(evaluation, healthy[0], self.env_steps, f"replays/{self.env_steps}")
        validates = self.schedule.due("validate", progress.updates)
        if not (validates or self.schedule.due("log", progress.updates)):
            return []
        validation = self._validate(healthy) if validates else {}
        rows = [
            {
                "seed": outputs.members[index].seed,
                "env_steps": self.env_steps,
                **member_of(progress.tally, index).metrics(outputs.evaluator.env.achievement_ids),
                **validation.get(index, {}),
            }
            for index in healthy
        ]
        progress.tally = jax.tree.map(np.zeros_like, progress.tally)
        outputs.log(rows)
        return rows

    def _validate(self, healthy: list[int]) -> dict[int, Row]:
        weights, rows = to_host(self.progress.state.weights), {}
        objective = np.full(len(self.diverged), np.nan)
        for index in healthy:
            figures = self.outputs.evaluator.figures(
                self.outputs.evaluate(weights, index, VALIDATION)
            )
            objective[index] = figures[self.config.objective]
            rows[index] = {
                f"eval/{key}": figures[key] for key in ("return", "score", "success_rate")
            }
        self.progress.best = self.progress.best.challenged(weights, objective)
        return rows

    def _checkpoint_overdue(self) -> bool:
        waited = time.monotonic() - self._saved_at
        return self.config.checkpoint.every_steps is None and waited > _SECONDS_PER_CHECKPOINT

    def _save(self) -> None:
        progress, state = self.progress, to_host(self.progress.state)
        if is_first_process():
            arrays = checkpoints.named(state=state, tally=progress.tally, best=progress.best)
            notes = {
                "vocabulary": self.vocabulary and dataclasses.asdict(self.vocabulary),
                "seconds": self.clock.seconds(),
            }
            checkpoint = checkpoints.Checkpoint(self.env_steps, arrays, notes)
            checkpoints.save(
                self.outputs.folder.checkpoints, checkpoint, self.config.checkpoint.keep
            )
        self._saved_at = time.monotonic()
