"""The benchmark's results as lines of text and as a plot."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

_COLOURS = {"ours": "#0072B2", "reference": "#E69F00", "other": "#999999"}


def shares(side: dict[str, Any]) -> dict[str, float]:
    """Of the time of our training."""
    whole, rollout, environment = (side["seconds"][k] for k in ("all", "rollout", "environment"))
    parts = {
        "environment": environment,
        "acting": rollout - environment,
        "learning": whole - rollout,
    }
    return {name: seconds / whole for name, seconds in parts.items()}


def _rate(side: dict[str, Any]) -> str:
    if "missing" in side:
        return f"not measured ({side['missing']})"
    return "{median:,.0f} steps/s ({min:,.0f} to {max:,.0f})".format(**side["steps_per_second"])


def lines(part: str, found: dict[str, Any]) -> Iterator[str]:
    for name, case in found.items():
        if part == "scaling":
            for size, side in case.items():
                yield f"{name} {size}: {_rate(side)}, {side['state_bytes']:,} bytes of state"
        elif part == "others":
            yield f"{name}: {_rate(case)}"
        elif part == "commands":
            yield (
                "{name}: first update {first_row_seconds:.1f} s, exit {seconds:.1f} s, score "
                "{score:.1f}, success {success_rate:.1%}, peak {peak_bytes:,.0f} bytes"
            ).format(name=name, **case)
        else:
            ours, text = case["ours"], f"{name}: {_rate(case['ours'])}"
            if part == "steps":
                text += f", compiled in {ours['compile_seconds']:.1f} s"
            else:
                text += "".join(f", {key} {share:.0%}" for key, share in shares(ours).items())
            if "ratio" in case:
                text += (
                    f"; reference {_rate(case['reference'])}; {case['ratio']['median']:.1f} times"
                )
            yield text


def _bars(axes: Axes, results: dict[str, Any]) -> None:
    bars = [
        (f"{name}{', training' * (part == 'training')}: {side}", side, case[side])
        for part in ("steps", "training")
        for name, case in results.get(part, {}).items()
        for side in ("ours", "reference")
        if side in case
    ]
    bars += [(n, "other", c) for n, c in results.get("others", {}).items() if "missing" not in c]
    for label, side, measured in bars:
        rate = measured["steps_per_second"]
        error = [[rate["median"] - rate["min"]], [rate["max"] - rate["median"]]]
        axes.barh(label, rate["median"], xerr=error, color=_COLOURS[side], log=True)
    axes.invert_yaxis()
    axes.set_xlabel("steps per second: median, least and most")


def save_plot(results: dict[str, Any], path: Path) -> None:
    figure = Figure(figsize=(13, 4.6), layout="constrained")
    first, *curves = figure.subplots(1, 3, width_ratios=(3, 2, 2))
    _bars(first, results)
    labels = {"batch": "episodes in the batch (busy 16x16)", "side": "side of a busy map"}
    for axes, (name, label) in zip(curves, labels.items(), strict=True):
        measured = results.get("scaling", {}).get(name, {})
        sizes, rates = (
            [int(n) for n in measured],
            [m["steps_per_second"] for m in measured.values()],
        )
        axes.set_visible(bool(sizes))
        axes.loglog(sizes, [rate["median"] for rate in rates], "o-", color=_COLOURS["ours"])
        axes.fill_between(sizes, *([r[end] for r in rates] for end in ("min", "max")), alpha=0.2)
        axes.set_xticks(sizes, map(str, sizes))
        axes.set_xticks([], minor=True)
        axes.set(xlabel=label, ylabel="steps per second")
    figure.suptitle("{processor}, {cores} cores; {device}; JAX {jax}".format(**results["hardware"]))
    figure.savefig(path, dpi=100)
