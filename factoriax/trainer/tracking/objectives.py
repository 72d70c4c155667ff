"""A run's objective so far, and what its target has cost, as its rows of metrics tell them."""

import math
import statistics
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from factoriax.trainer.config.schema import Config
from factoriax.trainer.storage.folder import Row, RunFolder

# It is 1 in a row whose validation reached the target, and whose figures are the second set's.
CONFIRMATION_KEY = "stop/confirmation"
_TOLERANCE = 1e-6  # of float32, in which 19 of 20 is less than 0.95
_STEPS_UNIT = 1e6


def reaches_target(row: Row, config: Config) -> bool:
    """Return whether a row's validation is at `stop.target` or above it. No score breaks a tie."""
    measure = "success_rate" if config.measure == "success_then_score" else config.measure
    figure, target = row.get(f"eval/{measure}"), config.stop.target
    if figure is None or target is None:
        return False
    return bool(figure >= target) or math.isclose(figure, target, rel_tol=_TOLERANCE)


class Hit(NamedTuple):
    """The training that a member had done at its first confirmed validation at the target."""

    steps: int
    seconds: float


class Scoreboard:
    """Each member's best validation and its hit, from the rows that it has been given.

    Rows are all its state, so a resumed run has the scoreboard of one that was never interrupted.
    """

    def __init__(self, config: Config, folder: RunFolder) -> None:
        self._config, self._folder = config, folder
        self._best: dict[int, float] = {}
        self.hits: dict[int, Hit] = {}  # by seed

    def add(self, rows: Iterable[Row]) -> None:
        """Take in rows that the folder already holds, in their order. A row may come twice."""
        seconds: dict[int, float] = {}
        for row in rows:
            seed, steps = row["seed"], row["env_steps"]
            if (objective := row.get("eval/objective")) is None or math.isnan(objective):
                continue
            self._best[seed] = max(objective, self._best.get(seed, -math.inf))
            is_hit = row.get(CONFIRMATION_KEY) and reaches_target(row, self._config)
            if is_hit and seed not in self.hits:
                seconds = seconds or self._folder.seconds()
                self.hits[seed] = Hit(steps, seconds.get(steps, math.inf))

    def costs(self, seeds: Sequence[int]) -> dict[str, float | None]:
        """Return these members' mean steps and seconds to the target, or None unless all hit it."""
        if not all(seed in self.hits for seed in seeds):
            return {"steps_to_target": None, "seconds_to_target": None}
        steps, seconds = zip(*(self.hits[seed] for seed in seeds), strict=True)
        return {
            "steps_to_target": round(statistics.fmean(steps)),
            "seconds_to_target": statistics.fmean(seconds),
        }

    def objective(self, seeds: Sequence[int]) -> float:
        """Return the number to maximise for these members together, or NaN before any validation.

        Where the objective is a cost, this is a speed if all of them hit the target: a million over
        the steps, or one over the seconds. Otherwise it is negative: their mean shortfall.
        """
        config = self._config
        if not config.ranks_by_cost:
            bests = [self._best[seed] for seed in seeds if seed in self._best]
            return statistics.fmean(bests) if bests else math.nan
        if (cost := self.costs(seeds)[config.objective]) is not None:
            return (_STEPS_UNIT if config.objective == "steps_to_target" else 1) / cost
        return -statistics.fmean(map(self._shortfall, seeds))

    def _shortfall(self, seed: int) -> float:
        target = self._config.stop.target
        assert target is not None
        if seed in self.hits:
            return 0.0
        if seed not in self._best:  # it diverged before its first validation
            return max(abs(target), 1.0)
        return max(target - self._best[seed], _TOLERANCE)
