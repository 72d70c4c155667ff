"""The results of `against_peers.py` as Markdown tables, and as a figure."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

Found = dict[str, Any]
Table = Iterator[tuple[str, ...]]  # its header comes first

_COLOURS = {"ours": "#0072B2", "reference": "#E69F00", "other": "#999999"}
_CURVE_COLOURS = ("#0072B2", "#56B4E9", "#009E73", "#E69F00")


def rounded(value: float | None) -> str:
    """To three significant digits."""
    return "" if value is None else f"{float(f'{value:.3g}'):,.10g}"


def _spread(found: Found) -> str:
    return "{} ({} to {})".format(*(rounded(found[key]) for key in ("median", "min", "max")))


def _median(side: Found) -> float:
    return float(side["steps_per_second"]["median"])


def markdown(table: Iterable[tuple[str, ...]]) -> str:
    header, *rows = (f"| {' | '.join(row)} |" for row in table)
    return "\n".join([header, "|---" * (header.count("|") - 1) + "|", *rows])


def _steps(results: Found) -> Table:
    yield "", "Ours, steps/s", "Reference", "Ratio", "Our compile", "Bytes of state"
    for name, case in results["steps"].items():
        ours, both = case["ours"], "ratio" in case
        yield (
            name,
            _spread(ours["steps_per_second"]),
            rounded(_median(case["reference"])) if both else "",
            _spread(case["ratio"]) if both else "",
            f"{ours['compile_seconds']:.1f} s",
            " and ".join(f"{side['state_bytes']:,}" for k, side in case.items() if k != "ratio"),
        )


def _mining(results: Found) -> Table:
    yield "Trainer", "Score", "Wall time", "Steps", "First update", "Steps/s"
    for name, case in results["mining"].items():
        rows, target = case["rows"], case["target"]
        reached = [row for row in rows if (row[2] or 0) >= target]
        seconds, steps, score = reached[0] if reached else rows[-1]
        yield (
            name,
            f"{target:g}" if reached else f"stopped at {score or 0:.1f}",
            f"{seconds:.0f} s",
            rounded(steps),
            f"{rows[0][0]:.0f} s",
            rounded(case["steps_per_second"]),
        )


def _others(results: Found) -> Table:
    yield "Game", "Random play, steps/s", "Plain PPO, steps/s"
    steps = results.get("steps", {}).get("EasyRocket-v1")
    training = results.get("training", {}).get("ppo_plain", {}).get("steps_per_second")
    yield "Our EasyRocket", rounded(steps and _median(steps["ours"])), rounded(training)
    for name, case in results["others"].items():
        yield name, rounded(_median(case["other"])), rounded(case["training"])


def _training(results: Found) -> Table:
    cases = dict(results["training"])
    peak = cases.pop("matrices")["ours"]["steps_per_second"]["max"]
    yield "Agent", "Weights", "MFLOP a step", "Steps/s", f"Share of {peak / 1e9:.0f} GFLOPS"
    for name, case in cases.items():
        speed, flop = case["steps_per_second"], case["flop"]
        counts = rounded(case["weights"]), f"{flop / 1e6:.2f}", rounded(speed)
        yield f"`{name}`", *counts, f"{speed * flop / peak:.0%}"


def _scaling(results: Found) -> Table:
    yield "Work", "Steps/s"
    for name, case in results["scaling"].items():
        speed = _median(case["ours"]) if "ours" in case else case["steps_per_second"]
        yield name.capitalize(), rounded(speed)
    if usual := results.get("training", {}).get("ppo"):
        yield "Training, as it comes", rounded(usual["steps_per_second"])


def _commands(results: Found) -> Table:
    yield "Cache", "First update", "Exit", "Success", "Peak memory"
    for name, run in results["commands"]["fill_pallet"].items():
        times = f"{run['first_row_seconds']:.0f} s", f"{run['seconds']:.0f} s"
        yield name, *times, f"{run['success_rate']:.0%}", f"{run['peak_bytes'] / 1e6:.0f} MB"


def tables(results: Found) -> str:
    """One for each part that has been measured, under the part's name."""
    makers = {"commands": _commands, "mining": _mining, "steps": _steps, "others": _others}
    makers |= {"training": _training, "scaling": _scaling}
    found = [part for part in makers if results.get(part)]
    return "\n\n".join(f"{part}:\n\n{markdown(makers[part](results))}" for part in found)


def _draw_steps(axes: Axes, results: Found) -> None:
    for name, case in (results.get("steps", {}) | results.get("others", {})).items():
        for side in (side for side in _COLOURS if side in case):
            label = name if side == "other" else f"{name}: {side}"
            bar = axes.barh(label, _median(case[side]), color=_COLOURS[side], log=True)
            axes.bar_label(bar, [rounded(_median(case[side]))], padding=3)
    axes.invert_yaxis()
    axes.set(xlabel="steps per second, under random actions", xlim=(1e3, 6 * axes.get_xlim()[1]))


def _draw_mining(axes: Axes, results: Found) -> None:
    for (name, case), colour in zip(results["mining"].items(), _CURVE_COLOURS, strict=False):
        seconds, _, scores = zip(*(row for row in case["rows"] if row[2] is not None), strict=True)
        axes.plot(seconds, scores, ".-", color=colour, label=name)
        axes.axhline(case["target"], color="#999999", linestyle=":")
    axes.set(xlabel="seconds from the start of the process", ylabel="ore mined, of 30")
    axes.set(xlim=(0, None), ylim=(0, 31))
    axes.legend()


def save_plot(results: Found, path: Path) -> None:
    """Has a panel for the steps and one for Mining, if they have been measured."""
    panels: list[Callable[[Axes, Found], None]] = []
    panels += [_draw_steps] * bool(results.get("steps") or results.get("others"))
    panels += [_draw_mining] * bool(results.get("mining"))
    figure = Figure(figsize=(6.5 * len(panels), 4.2), layout="constrained")
    for draw, axes in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True):
        draw(axes, results)
    figure.suptitle("{processor}, {cores} cores; JAX {jax}".format(**results["hardware"]))
    figure.savefig(path, dpi=100)
