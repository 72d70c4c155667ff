"""The learning curves in `results/curves/`."""

import math
from collections.abc import Mapping

import matplotlib.style
import numpy as np
from catalogue import HERE, MISSION_RUNS, PLAYERS, SCENARIOS, SKILL_RUNS
from ledger import CURVE_POINTS, Ledger
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from factoriax.tools.report.figures import COLOURS, STYLE

_LINES = dict(zip(PLAYERS, (":", "--"), strict=True))


def _panel(axes: Axes, ledger: Ledger, runs: Mapping[str, str], key: str) -> None:
    for (label, command), colour in zip(runs.items(), COLOURS, strict=False):
        if (rows := ledger.get(command)) is None:
            continue
        if label in PLAYERS:
            axes.axhline(float(rows[0][key]), color="grey", linestyle=_LINES[label], label=label)
            continue
        if "ppo_search" in command:  # it plays too few episodes for a curve
            searched = np.mean([int(row["search_steps"]) for row in rows])
            final = np.mean([float(row[key]) for row in rows])
            axes.plot(searched, final, "*", color=colour, ms=12, label=f"{label} (evaluation)")
            continue
        curves = np.array([row[f"{key}_curve"].split() for row in rows], float)
        steps = (np.arange(CURVE_POINTS) + 0.5) * int(rows[0]["steps"]) / CURVE_POINTS
        steps += np.mean([int(row.get("search_steps") or 0) for row in rows])
        known = np.isfinite(curves).all(axis=0)
        steps, curves = steps[known], curves[:, known]
        axes.plot(steps, curves.mean(axis=0), color=colour, label=label)
        axes.fill_between(steps, curves.min(axis=0), curves.max(axis=0), color=colour, alpha=0.2)
    axes.set_xlim(0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if key == "success":
        axes.yaxis.set_major_formatter(PercentFormatter(1))


def _save(name: str, ledger: Ledger, panels: Mapping[str, Mapping[str, str]], key: str) -> None:
    """Panels with the same labels share the first one's legend."""
    columns = 4 if len(panels) > 6 else 3
    rows = math.ceil(len(panels) / columns)
    figure, before = Figure(figsize=(12, 9.6 / columns * rows + 0.4)), None
    for index, (title, runs) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(rows, columns, index, title=title)
        _panel(axes, ledger, runs, key)
        if axes.lines and list(runs) != before:
            axes.legend(fontsize=8, frameon=True, framealpha=1)
        before = list(runs)
    figure.supylabel(f"{key} in training: the seeds' mean and range")
    figure.supxlabel("environment steps, with those of any search")
    figure.savefig(HERE / "curves" / f"{name}.png", dpi=90)


def save_curves(ledger: Ledger) -> None:
    (HERE / "curves").mkdir(exist_ok=True)
    with matplotlib.style.context(STYLE):
        _save("scenarios", ledger, SCENARIOS, "score")
        _save("levels", ledger, SKILL_RUNS | MISSION_RUNS, "success")
