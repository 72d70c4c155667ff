"""The report's CSV files, which are safe to open in a spreadsheet."""

import csv
import io
import math
import typing
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from factoriax.tools.report.estimates import Estimate, band, interval_name, values_at
from factoriax.tools.report.groups import Group, differing_keys
from factoriax.tools.report.runs import COST_TITLES, CURVE_KEYS, FINAL_KEYS, TRAINING_KEYS, Status

_GROUP = ("group", "level", "label")
_FORMULA_STARTS = ("=", "+", "-", "@")


def results_csv(groups: Sequence[Group]) -> str:
    """One row for each group."""
    keys = differing_keys(groups)
    rows = [_row(group) | {key: group.settings.get(key) for key in keys} for group in groups]
    return _sheet(rows[0], (row.values() for row in rows))


def estimates_csv(groups: Sequence[Group]) -> str:
    """One row for each group, metric and step, over the finished seeds that reach the step."""
    header = [*_GROUP, "metric", "env_steps", "value", "low", "high", "seeds", "interval"]
    return _sheet(header, (row for group in groups for row in _curve_points(group)))


def seeds_csv(groups: Sequence[Group]) -> str:
    """One row for each seed and logged step, with a column for each metric."""
    logged = (key for group in groups for member in group.members for key in member.logged)
    keys = list(dict.fromkeys([*TRAINING_KEYS, *logged]))
    header = [*_GROUP, "run", "seed", "state", "env_steps", "training_steps", *keys, "seconds"]
    return _sheet(header, (row for group in groups for row in _logged(group, keys)))


def _row(group: Group) -> dict[str, Any]:
    row: dict[str, Any] = {"group": group.number, "level": group.level}
    row |= {"runs": " | ".join(group.runs), "env_steps": group.cost.total}
    row |= {status: len(group.having(status)) for status in typing.get_args(Status)}
    row |= _estimates(group.final)
    row["interval"] = interval_name(len(group.having("finished")))
    row |= {"label": group.label, "gamed": group.gamed}
    row |= {f"{part}_steps": steps for part, steps in group.cost._asdict().items()}
    row |= _estimates(group.validation, "validation_")
    row |= {"pruned": sum(member.state == "pruned" for member in group.members)}
    return row | {"seconds": group.seconds} | {key: group.to_target(key) for key in COST_TITLES}


def _estimates(estimates: Mapping[str, Estimate], prefix: str = "") -> dict[str, float | None]:
    return {
        f"{prefix}{key}{ending}": value
        for key in FINAL_KEYS
        for ending, value in zip(("", "_low", "_high"), estimates.get(key, [None] * 3), strict=True)
    }


def _curve_points(group: Group) -> Iterator[list[Any]]:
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
            own = member.run, member.seed, member.state
            yield [*named, *own, *used, *map(row.get, keys), member.seconds.get(steps)]


def _sheet(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, int | float):
        return "" if math.isnan(value) else value
    text = "" if value is None else str(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
