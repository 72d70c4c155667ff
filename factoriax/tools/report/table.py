"""The table of results as CSV: one row for each group."""

import typing
from collections.abc import Mapping, Sequence
from typing import Any

from factoriax.tools.report.estimates import Estimate, interval_name
from factoriax.tools.report.groups import Group, differing_keys
from factoriax.tools.report.runs import FINAL_KEYS, Status
from factoriax.tools.report.sheets import sheet


def as_csv(groups: Sequence[Group]) -> str:
    keys = differing_keys(groups)
    rows = [_row(group) | {key: group.settings.get(key) for key in keys} for group in groups]
    return sheet(rows[0], (row.values() for row in rows))


def _row(group: Group) -> dict[str, Any]:
    row: dict[str, Any] = {"group": group.number, "level": group.level}
    row |= {"runs": " | ".join(group.runs), "env_steps": group.cost.total}
    row |= {status: len(group.having(status)) for status in typing.get_args(Status)}
    row |= _estimates(group.final)
    row["interval"] = interval_name(len(group.having("finished")))
    row |= {"label": group.label, "gamed": group.gamed}
    row |= {f"{part}_steps": steps for part, steps in group.cost._asdict().items()}
    return row | _estimates(group.validation, "validation_")


def _estimates(estimates: Mapping[str, Estimate], prefix: str = "") -> dict[str, float | None]:
    return {
        f"{prefix}{key}{ending}": value
        for key in FINAL_KEYS
        for ending, value in zip(("", "_low", "_high"), estimates.get(key, [None] * 3), strict=True)
    }
