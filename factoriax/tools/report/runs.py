"""What a report knows of each member: its settings, curves and evaluation."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from factoriax.tools.report.pooling import pooled
from factoriax.trainer.storage.costs import Cost
from factoriax.trainer.tracking.gaming import EmptyRise

# The figures of an evaluation, and their titles.
FINAL_KEYS = {"score": "Score", "success_rate": "Success", "return": "Return"}
# The same in training and in validation, as metrics.
TRAINING_KEYS = {"episode/score": "Score", "episode/success": "Success", "episode/return": "Return"}
VALIDATION_KEYS = {f"eval/{key}": title for key, title in FINAL_KEYS.items()}
CURVE_KEYS = TRAINING_KEYS | VALIDATION_KEYS
# The end of a setting that holds the version of a plug-in's code, and its value if none was stored.
CODE, UNRECORDED = "_code_", "unrecorded"

Status = Literal["finished", "unfinished", "diverged", "repeat"]
COST_TITLES = {"steps_to_target": "Steps to target", "seconds_to_target": "Seconds to target"}


class Objective(NamedTuple):
    """What runs are ranked by.

    Attributes:
        measures: The `FINAL_KEYS` that judge a validation. A later one breaks ties.
        cost: One of `COST_TITLES`, if runs are ranked by how soon they reach the target.
        target: The value of the first measure at which a run stops, if it has one.
    """

    measures: tuple[str, ...]
    cost: str | None = None
    target: float | None = None

    @property
    def measure_title(self) -> str:
        return f"Best validation {FINAL_KEYS[self.measures[0]].lower()}"

    @property
    def title(self) -> str:
        if self.cost is None or self.target is None:
            return self.measure_title
        measure, unit = self.measures[0], self.cost.partition("_")[0].capitalize()
        if measure == "success_rate":
            return f"{unit} to {100 * self.target:g}% success"
        return f"{unit} to a {measure} of {self.target:g}"


def in_words(value: float, key: str) -> str:
    """Return one of the `FINAL_KEYS`, or an amount of steps or seconds, as a table shows it."""
    if key.startswith("seconds"):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    if key == "success_rate":
        return f"{value:.1%}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


@dataclasses.dataclass(frozen=True)
class Member:
    """One seed of one run."""

    run: str
    folder: Path
    seed: int
    status: Status
    settings: Mapping[str, Any]
    agent: str  # as `agent=` names it
    defaults: Mapping[str, Any]  # the settings that this agent has on its level, where known
    logged: Mapping[str, np.ndarray]  # by metric, `[2, n]`: rising training steps, finite values
    validation: Mapping[str, float]  # of `FINAL_KEYS`, in its best validation; empty with none
    final: Mapping[str, float]  # of `FINAL_KEYS`; empty unless it finished
    cost: Cost
    ranked_by: tuple[str, ...]  # of `FINAL_KEYS`; a later one breaks ties
    empty_rises: Mapping[str, EmptyRise]  # by the level of a mix, or else under ""
    objective: Objective  # its run's own
    seconds: Mapping[int, float]  # of training, by training steps; an older run has only its last
    to_target: Mapping[str, float]  # by the keys of `COST_TITLES`; empty unless it got there
    pruned: bool  # a callback ended its run short of any target; it is finished all the same
    finalist: bool  # it repeats one of a study's best trials on a fresh seed

    @property
    def state(self) -> str:
        return "pruned" if self.pruned and self.status == "finished" else self.status

    def best(self, measures: tuple[str, ...]) -> tuple[float, ...] | None:
        """Return these figures of the validation that is best by them, or None with none."""
        if measures == self.ranked_by and self.validation:
            return tuple(self.validation.get(key, -math.inf) for key in measures)
        curves = [self.logged.get(f"eval/{key}") for key in measures]
        by_step = [dict(curve.T.tolist()) if curve is not None else {} for curve in curves]
        each = (tuple(one.get(step, -math.inf) for one in by_step) for step in by_step[0])
        return max(each, default=None)

    @property
    def is_timed(self) -> bool:
        """Whether its curves can be drawn against seconds, which takes those of its first row."""
        return bool(self.logged and self.seconds) and all(
            curve[0, 0] >= min(self.seconds) for curve in self.logged.values()
        )

    def seconds_at(self, steps: np.ndarray) -> np.ndarray:
        """Return the seconds of training at these training steps, and NaN beyond its last."""
        known, seconds = np.transpose(sorted(({0: 0.0} | dict(self.seconds)).items()))
        return np.asarray(np.interp(steps, known, seconds, right=np.nan))

    @functools.cached_property
    def curves(self) -> dict[str, np.ndarray]:
        """By training steps, the curves of training pooled, and those of validation."""
        curves = dict(self.logged)
        for key, curve in self.logged.items():
            if key in TRAINING_KEYS or key.startswith("achievements/"):
                of_level = self.logged.get(f"levels/{key.split('/')[1]}/count")
                counts = self.logged.get("episode/count") if of_level is None else of_level
                curves[key] = curve if counts is None else pooled(curve, counts)
        if self.logged and not self.cost.training:  # an agent that does not train is only evaluated
            curves |= {f"eval/{key}": np.array([[0], [value]]) for key, value in self.final.items()}
        return curves
