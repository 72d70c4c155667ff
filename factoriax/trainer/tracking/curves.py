"""A run's `curves.png`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from factoriax.trainer.host.process import saving
from factoriax.trainer.storage.costs import before_training_in_words, cost_per_member
from factoriax.trainer.storage.folder import Row

_EPISODE_PANELS = ("episode/score", "episode/success", "episode/return")
_PREFERRED = ("entropy", "approx_kl", "td_loss", "q")  # of an algorithm's metrics
_MAX_LEGEND = 12


def _plot(axes: Axes, rows: Sequence[Row], key: str, **style: Any) -> None:
    points = [(row["env_steps"], row[key]) for row in rows if row.get(key) is not None]
    if points:
        axes.plot(*zip(*points, strict=True), marker="." if len(points) < 5 else "", **style)


def _algorithm_panels(rows: Sequence[Row], algorithm: str) -> list[str]:
    keys = dict.fromkeys(key for row in rows for key in row if key.startswith(f"{algorithm}/"))
    preferred = [f"{algorithm}/{name}" for name in _PREFERRED if f"{algorithm}/{name}" in keys]
    return [*dict.fromkeys([*preferred, *keys]), "", ""][:2]


def save_curves(rows: Sequence[Row], algorithm: str, path: Path) -> None:
    """A line for each member, and the achievements of the first, or its success on each level."""
    seeds = sorted({row["seed"] for row in rows})
    by_seed = {seed: [row for row in rows if row["seed"] == seed] for seed in seeds}
    figure = Figure(figsize=(12, 6.4))
    *panels, last = figure.subplots(2, 3, sharex=True).flat
    keys = *_EPISODE_PANELS, *_algorithm_panels(rows, algorithm)
    for axes, key in zip(panels, keys, strict=True):
        for seed, own in by_seed.items():
            _plot(axes, own, key, label=f"seed {seed}")
        axes.set_title(key, parse_math=False)
    logged = dict.fromkeys(key for row in rows for key in row)
    levels = [key for key in logged if key.startswith("levels/") and key.endswith("/success")]
    names = levels or [key for key in logged if key.startswith("achievements/")]
    for index, key in enumerate(names):
        label = key.split("/")[1].replace("$", r"\$")
        _plot(
            last,
            by_seed[seeds[0]],
            key,
            label=label,
            color=colormaps["viridis"](index / len(names)),
        )
    last.set_title("success on each level" if levels else "achievements, dark to light in order")
    for axes, entries in ((panels[0], len(seeds)), (last, len(names))):
        if 1 < entries <= _MAX_LEGEND and axes.lines:
            axes.legend(fontsize=8, frameon=False)
    for axes in (*panels, last):
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    before = " and ".join(before_training_in_words(cost_per_member(rows)))
    figure.supxlabel(
        f"environment steps of training, after {before}" if before else "environment steps"
    )
    figure.subplots_adjust(left=0.05, right=0.98, top=0.94, bottom=0.1, wspace=0.22, hspace=0.2)
    with saving(path):
        figure.savefig(path, dpi=100)
