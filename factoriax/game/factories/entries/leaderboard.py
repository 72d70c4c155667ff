"""Marked submissions as tables in Markdown."""

import re
from collections.abc import Sequence
from typing import Any

from factoriax.game.factories.levels import FACTORY_LEVELS

Entry = dict[str, Any]  # a submission's name and track, and its figures under `levels`


def leaderboard(entries: Sequence[Entry]) -> str:
    """Success on a level with a ceiling, and else the mean score. A track's rows stand together."""
    entries = sorted(entries, key=lambda e: (e["evaluations"], e["sees"], e["learned_from"]))
    levels = [name for name in FACTORY_LEVELS if any(name in e["levels"] for e in entries)]
    rows = [["Solver", "Sees", "Learned from", "Evaluations"]]
    rows[0] += [name.removeprefix("factory_") for name in levels]
    for entry in entries:
        track = [entry[key] for key in ("sees", "learned_from", "evaluations")]
        cells = [_cell(name, entry["levels"].get(name)) for name in levels]
        rows.append([_as_text(entry["name"]), *map(str, track), *cells])
    tables = [rows]
    for name in (name for name in levels if FACTORY_LEVELS[name].parts):
        own = [(e["name"], e["levels"][name]["by_item"]) for e in entries if name in e["levels"]]
        rows = [[_as_text(solver), *(f"{s:.3f}" for s in by.values())] for solver, by in own]
        tables.append([[f"`{name}`", *(item.replace("_", " ") for item in own[0][1])], *rows])
    return "\n\n".join(map(_table, tables))


def _cell(level: str, figures: dict[str, Any] | None) -> str:
    if figures is None:
        return ""
    capped = FACTORY_LEVELS[level].capped
    return f"{figures['success_rate']:.1%}" if capped else f"{figures['score']:.3f}"


def _as_text(name: str) -> str:
    printable = "".join(one if one.isprintable() else " " for one in name)
    return re.sub(r"([\\`*_|<>\[\]&~$:@])", r"\\\1", printable)


def _table(rows: list[list[str]]) -> str:
    return "\n".join(
        f"| {' | '.join(row)} |" for row in (rows[0], ["---"] * len(rows[0]), *rows[1:])
    )
