"""What a run shows in the terminal."""

import statistics
import sys
from collections.abc import Sequence
from typing import Any

from tqdm import tqdm

from factoriax.runs.evaluator import Figures
from factoriax.runs.folder import Row
from factoriax.runs.hardware import is_first_process
from factoriax.runs.members import Member

_BAR = "{percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt}, {rate_noinv_fmt}{postfix}, {remaining} left"


def progress_bar(done: int, total: int) -> "tqdm[Any]":
    bar = tqdm(
        initial=done,
        total=total,
        unit=" steps",
        unit_scale=True,
        dynamic_ncols=True,
        disable=not is_first_process(),
        bar_format=_BAR,
    )
    if not bar.disable and not sys.stderr.isatty():
        bar.mininterval = 10  # a log file gets a line now and then
    return bar


def show_score(bar: "tqdm[Any]", rows: Sequence[Row]) -> None:
    if ended := [row for row in rows if "episode/score" in row]:
        score, success = (
            statistics.fmean(r[f"episode/{k}"] for r in ended) for k in ("score", "success")
        )
        bar.set_postfix_str(f"score {score:.4g}, success {success:.0%}", refresh=False)


def _table(lines: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  " + "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])])
        for line in lines
    )


def evaluation_table(figures: Figures, members: Sequence[Member], objective: str) -> str:
    """The mean figures, then the members from best to worst if there are several."""
    lines = [
        ["success", f"{figures['success_rate']:.1%}"],
        ["score", f"{figures['score']:.2f}"],
        ["return", f"{figures['return']:.2f}"],
        *([f"achievements/{k}", f"{rate:.1%}"] for k, rate in figures["achievements"].items()),
    ]
    text = f"Evaluation on {figures['episodes']} unseen episodes\n{_table(lines)}"
    if "per_seed" not in figures:
        return text
    settings = dict(members)
    ranking = [["rank", "seed", *members[0].settings, "success", "score", "return"]]
    for rank, one in enumerate(sorted(figures["per_seed"], key=lambda f: -f[objective]), start=1):
        chosen = [f"{value:g}" for value in settings[one["seed"]].values()]
        results = [f"{one['success_rate']:.1%}", f"{one['score']:.2f}", f"{one['return']:.2f}"]
        ranking.append([str(rank), str(one["seed"]), *chosen, *results])
    return f"{text}\nMembers by {objective}\n{_table(ranking)}"
