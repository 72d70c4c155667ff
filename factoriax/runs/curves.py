"""A run's `curves.png`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from factoriax.runs.folder import Row

_PANELS = ("episode/score", "episode/success", "episode/return", "ppo/entropy", "ppo/approx_kl")
_MAX_LEGEND = 12


def _plot(axes: Axes, rows: Sequence[Row], key: str, **style: Any) -> None:
    points = [(row["env_steps"], row[key]) for row in rows if row.get(key) is not None]
    if points:
        axes.plot(*zip(*points, strict=True), marker="." if len(points) < 5 else "", **style)


def save_curves(rows: Sequence[Row], path: Path) -> None:
    """A line for each member, and the achievements of the first."""
    seeds = sorted({row["seed"] for row in rows})
    by_seed = {seed: [row for row in rows if row["seed"] == seed] for seed in seeds}
    figure = Figure(figsize=(12, 6.4))
    *panels, last = figure.subplots(2, 3, sharex=True).flat
    for axes, key in zip(panels, _PANELS, strict=True):
        for seed, own in by_seed.items():
            _plot(axes, own, key, label=f"seed {seed}")
        axes.set_title(key)
    names = list(dict.fromkeys(k for row in rows for k in row if k.startswith("achievements/")))
    for index, key in enumerate(names):
        label = key.removeprefix("achievements/").replace("$", r"\$")
        _plot(
            last,
            by_seed[seeds[0]],
            key,
            label=label,
            color=colormaps["viridis"](index / len(names)),
        )
    last.set_title("achievements, dark to light in order")
    for axes, entries in ((panels[0], len(seeds)), (last, len(names))):
        if 1 < entries <= _MAX_LEGEND and axes.lines:
            axes.legend(fontsize=8, frameon=False)
    for axes in (*panels, last):
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    figure.supxlabel("environment steps")
    figure.subplots_adjust(left=0.05, right=0.98, top=0.94, bottom=0.1, wspace=0.22, hspace=0.2)
    figure.savefig(path, dpi=100)
