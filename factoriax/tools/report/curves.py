"""The learning curves as CSV: the estimates that the figures draw, and each seed's own rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from factoriax.tools.report.estimates import band, interval_name, values_at
from factoriax.tools.report.groups import Group
from factoriax.tools.report.runs import CURVE_KEYS, TRAINING_KEYS
from factoriax.tools.report.sheets import sheet

_GROUP = ("group", "level", "label")


def estimates_csv(groups: Sequence[Group]) -> str:
    """One row for each group, metric and step, over the finished seeds that reach the step."""
    header = [*_GROUP, "metric", "env_steps", "value", "low", "high", "seeds", "interval"]
    return sheet(header, (row for group in groups for row in _estimates(group)))


def seeds_csv(groups: Sequence[Group]) -> str:
    """One row for each seed and logged step, with a column for each metric."""
    logged = (key for group in groups for member in group.members for key in member.logged)
    keys = list(dict.fromkeys([*TRAINING_KEYS, *logged]))
    header = [*_GROUP, "run", "seed", "state", "env_steps", "training_steps", *keys]
    return sheet(header, (row for group in groups for row in _logged(group, keys)))


def _estimates(group: Group) -> Iterator[list[Any]]:
    named = group.number, group.level, group.label
    for key in CURVE_KEYS:
        if curves := group.curves(key):
            points = band(curves)
            counts = values_at(curves, points[0]).count(axis=1).tolist()
            for (steps, *estimate), seeds in zip(points.T.tolist(), counts, strict=True):
                yield [*named, key, int(steps), *estimate, seeds, interval_name(seeds)]


def _logged(group: Group, keys: Sequence[str]) -> Iterator[list[Any]]:
    named = group.number, group.level, group.label
    for member in (member for member in group.members if member.status != "repeat"):
        rows = defaultdict[int, dict[str, float]](dict)
        for key, curve in member.logged.items():
            for steps, value in curve.T.tolist():
                rows[int(steps)][key] = value
        for steps, row in sorted(rows.items()):
            used = member.cost.before_training + steps, steps
            yield [*named, member.run, member.seed, member.status, *used, *map(row.get, keys)]
