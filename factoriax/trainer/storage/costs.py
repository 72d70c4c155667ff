"""The environment steps that a run used: in training, in its search, and in `init_from`."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

# These are in a member's first row of metrics.
SEARCH_KEY, INIT_KEY = "search/steps", "init/steps"


class Cost(NamedTuple):
    training: int
    search: int = 0
    init: int | None = 0  # None where an older run did not record it

    @property
    def before_training(self) -> int:
        return self.search + (self.init or 0)

    @property
    def total(self) -> int:
        return self.before_training + self.training


def cost_of(rows: Sequence[Mapping[str, Any]], has_init: bool = False) -> Cost:
    """Return what one member's rows of metrics say that it used."""
    search, init = ([int(r[key]) for r in rows if r.get(key)] for key in (SEARCH_KEY, INIT_KEY))
    training = max((row["env_steps"] for row in rows), default=0)
    return Cost(training, sum(search), None if has_init and not init else sum(init))


def mean_cost(costs: Iterable[Cost]) -> Cost:
    training, search, init = zip(*costs, strict=True)
    return Cost(_mean(training), _mean(search), None if None in init else _mean(init))


def cost_per_member(rows: Sequence[Mapping[str, Any]]) -> Cost:
    """Return the mean over the members that have these rows."""
    seeds = {row["seed"] for row in rows} or {None}
    return mean_cost(cost_of([row for row in rows if row["seed"] == seed]) for seed in seeds)


def before_training_in_words(cost: Cost) -> list[str]:
    words = [f"{cost.search:,} of search"] if cost.search else []
    if cost.init is None:
        return [*words, "init_from not counted"]
    return [*words, f"{cost.init:,} of init_from"] if cost.init else words


def _mean(steps: Sequence[int]) -> int:
    return round(statistics.fmean(steps))
