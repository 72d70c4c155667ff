"""What a report knows of each member: its settings, curves and evaluation."""

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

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


def in_words(value: float, key: str) -> str:
    """Return one of the `FINAL_KEYS` as a table shows it."""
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
