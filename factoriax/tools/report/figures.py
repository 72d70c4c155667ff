"""The figures about one level. Draw and save them under `STYLE`."""

import dataclasses
import functools
import io
import itertools
import math
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from factoriax.tools.report.estimates import band, shared_steps, values_at
from factoriax.tools.report.groups import Group, swept_values, trials_among
from factoriax.tools.report.pooling import POOLED_EPISODES
from factoriax.tools.report.runs import CURVE_KEYS, TRAINING_KEYS, VALIDATION_KEYS, Member, Status

# Paul Tol's "muted" set, which the colour-blind can tell apart.
COLOURS = (
    *("#332288", "#CC6677", "#117733", "#88CCEE", "#882255"),
    *("#999933", "#44AA99", "#AA4499", "#DDCC77"),
)
STYLE = {
    "text.parse_math": False,  # names with $ stay text
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.use": True,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "factoriax",  # the same runs give the same file
}
WIDTH = 11  # inches
BEST_TRIALS = 5  # how many of a study's trials have a colour
_LONGEST_LABEL = 400
_COLUMN = 3.25  # inches: a column of a two-column paper
_LONE_MARKERS = {"unfinished": ">", "diverged": "x"}  # of the seeds that enter no estimate
_FINALS = {"score": "Score", "success_rate": "Success"}
_BANDS = (
    "Lines are the interquartile mean of the finished seeds, with their range (two or three "
    "seeds) or a 95% bootstrap interval (more). A flat dashed line is an agent that does not "
    "train. A line that ends in a star begins after the steps of its search or of init_from."
)
_BY_SECONDS = (
    " The lower row has the same curves against the seconds of training, without compiles, "
    "validations and any search."
)

Coloured = Sequence[tuple[Group, str]]


@dataclasses.dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    figure: Figure

    @functools.cached_property
    def svg(self) -> bytes:
        """Drawn once, for the page and for its own file."""
        return as_svg(self.figure)


def coloured(levels: Mapping[str, Sequence[Group]]) -> dict[str, Coloured]:
    """Return as many of each level's first groups as there are colours, each with its colour.

    While the colours suffice, a label has the same one on every level, whatever its rank. A study
    shows its best few trials, coloured by rank, then its finalists and agents that do not train.
    """
    studies = {level: _leading(groups) for level, groups in levels.items() if swept_values(groups)}
    shown = {level: groups[: len(COLOURS)] for level, groups in levels.items()} | studies
    labels = sorted({group.label for level in shown.keys() - studies for group in shown[level]})
    colours = dict(zip(labels, COLOURS, strict=False))
    return {
        level: list(zip(groups, COLOURS, strict=False))
        if level in studies or len(labels) > len(COLOURS)
        else [(group, colours[group.label]) for group in groups]
        for level, groups in shown.items()
    }


def _leading(groups: Sequence[Group]) -> Sequence[Group]:
    others = [g for g in groups if g.finalist or (g.ended and not g.cost.training)]
    return trials_among(groups)[:BEST_TRIALS] + others


def plots(shown: Coloured) -> Iterator[Plot]:
    """Yield the page's figures about one level, where there is data for them."""
    if validated := _having(shown, *VALIDATION_KEYS):
        caption = f"Validation episodes, played at intervals and never trained on. {_BANDS}"
        yield _curves_plot("Validation curves", caption, validated, VALIDATION_KEYS)
    if trained := _having(shown, *TRAINING_KEYS):
        caption = f"Training episodes, pooled to about {POOLED_EPISODES} a point in a long run. "
        yield _curves_plot("Learning curves", caption + _BANDS, trained, TRAINING_KEYS)
    if finished := [(group, colour) for group, colour in shown if group.final]:
        yield _final_scores(finished)
    if tracked := [(group, rates) for group, _ in shown if (rates := _achievement_curves(group))]:
        yield _achievements(tracked)
    if paid := [(group, colour) for group, colour in shown if _pairs(group)]:
        yield _reward_against_score(paid)


def column_figures(groups: Coloured) -> Iterator[tuple[str, Figure]]:
    """Yield each curve's name and figure, at the size at which a paper would print it."""
    for (key, title), by_seconds in itertools.product(CURVE_KEYS.items(), (False, True)):
        if shown := _having(_timed(groups) if by_seconds else groups, key):
            lines = [_key(group, colour, wrapped(group.label, 50)) for group, colour in shown]
            lines += _lone_seed_keys(shown)
            labels = [str(line.get_label()) for line in lines]
            columns = min(max(56 // (max(map(len, labels)) + 7), 1), len(lines))
            rows = math.ceil(sum(len(label.splitlines()) for label in labels) / columns)
            figure = Figure(figsize=(_COLUMN, 2.2 + 0.15 * rows))
            validation = key in VALIDATION_KEYS
            stage = "Validation" if validation else "Training"
            axes = figure.add_subplot(ylabel=f"{stage} {title.lower()}")
            _curves_panel(axes, shown, key, by_seconds)
            figure.legend(
                handles=lines,
                loc="outside lower center",
                ncols=columns,
                fontsize=7,
                columnspacing=1,
            )
            yield f"{'Validation ' * validation}{title} curve{' by seconds' * by_seconds}", figure


def as_svg(figure: Figure) -> bytes:
    data = io.BytesIO()
    figure.savefig(data, format="svg", dpi=200, metadata={"Date": None})
    return data.getvalue()


def plain(text: str, width: int) -> str:
    """Printable, on one line, and at most this long."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= width else f"{text[: width - 1]}…"


def wrapped(label: str, width: int) -> str:
    """Return a label on as many lines of this width as it needs, so that no setting is cut off."""
    return textwrap.fill(plain(label, _LONGEST_LABEL), width, break_on_hyphens=False)


def add_legend(figure: Figure, lines: Sequence[Line2D]) -> None:
    """Put a legend under a figure, which grows by its height."""
    letters = int(13 * figure.get_figwidth())  # 13 to an inch
    for line in lines:
        line.set_label(wrapped(str(line.get_label()), letters - 8))
    texts = [text for line in lines for text in str(line.get_label()).splitlines()]
    columns = max(letters // (max(map(len, texts)) + 8), 1)
    figure.set_figheight(figure.get_figheight() + 0.19 * math.ceil(len(texts) / columns))
    figure.legend(handles=lines, loc="outside lower center", ncols=columns)


def progress_axis(axes: Axes, by_seconds: bool = False) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    if not by_seconds:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_xlabel("Seconds of training" if by_seconds else "Environment steps")


def own_curve(member: Member, key: str, by_seconds: bool) -> np.ndarray:
    """Return `[2, n]`: one member's curve, by its seconds of training or by all its steps."""
    steps, values = member.curves[key]
    along = member.seconds_at(steps) if by_seconds else steps + member.cost.before_training
    return np.stack([along, values])


def _timed(shown: Coloured) -> Coloured:
    """The groups whose curves can be drawn against seconds, and with them any that do not train."""
    if not any(group.is_timed for group, _ in shown):
        return []
    return [(g, colour) for g, colour in shown if g.is_timed or not g.cost.training]


def _having(shown: Coloured, *keys: str) -> Coloured:
    """The groups that have a curve of one of these metrics."""
    return [(g, colour) for g, colour in shown if any(m.curves.keys() & keys for m in g.members)]


def _key(group: Group, colour: str, label: str) -> Line2D:
    """The group's entry in a legend."""
    if group.cost.training == 0:
        return Line2D([], [], color=colour, ls="--", lw=1.2, label=label)
    if not group.having("finished"):
        return Line2D([], [], color=colour, ls=":", lw=1.5, label=label)
    return Line2D([], [], color=colour, lw=2.5, label=label)


def _panels(count: int, height: float, extra: float = 0) -> tuple[Figure, list[Axes]]:
    """Up to three to a row."""
    rows, columns = math.ceil(count / 3), min(count, 3)
    figure = Figure(figsize=(WIDTH if count > 1 else 0.7 * WIDTH, rows * height + extra))
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _curves_plot(title: str, caption: str, shown: Coloured, titles: Mapping[str, str]) -> Plot:
    timed = _timed(shown)
    figure, panels = _panels(len(titles) * (2 if timed else 1), 2.6 if timed else 3.1)
    for index, (key, name) in enumerate(titles.items()):
        _curves_panel(panels[index], shown, key, by_seconds=False)
        panels[index].set_title(name)
        if timed:
            _curves_panel(panels[len(titles) + index], timed, key, by_seconds=True)
    lines = [_key(group, colour, group.label) for group, colour in shown]
    add_legend(figure, lines + _lone_seed_keys(shown))
    if any(len({m.cost.training for m in group.having("finished")}) > 1 for group, _ in shown):
        caption += " Past the end of a seed that stopped early, a line is of the other seeds alone."
    if timed:
        caption += _BY_SECONDS
        if len(timed) < len(shown):
            caption += " It leaves out the groups whose runs stored no seconds."
    return Plot(title, caption, figure)


def _curves_panel(axes: Axes, shown: Coloured, key: str, by_seconds: bool) -> None:
    for group, colour in shown:
        _draw_curves(axes, group, key, colour, by_seconds)
    axes.grid(alpha=0.25)
    progress_axis(axes, by_seconds)
    axes.set_xlim(left=0)
    if CURVE_KEYS[key] == "Success":
        axes.set_ylim(-0.03, 1.03)
        axes.yaxis.set_major_formatter(PercentFormatter(1))


def _lone_seed_keys(shown: Coloured) -> list[Line2D]:
    return [
        Line2D([], [], color="grey", ls=":", marker=marker, label=f"one seed, {status}")
        for status, marker in _LONE_MARKERS.items()
        if any(member.status == status for group, _ in shown for member in group.members)
    ]


def _draw_curves(axes: Axes, group: Group, key: str, colour: str, by_seconds: bool) -> None:
    if curves := group.curves(key):
        steps, value, low, high = band(curves)
        if group.cost.training == 0:
            axes.axhline(value[0], color=colour, ls="--", lw=1.2)
        else:
            steps = group.seconds_at(steps) if by_seconds else steps
            dots = len(steps) == 1 or (key in VALIDATION_KEYS and len(steps) <= 25)
            axes.plot(steps, value, color=colour, lw=1.5, marker="o" if dots else "", ms=3)
            # Beside a long search, training may have no width.
            if group.cost.before_training and not by_seconds:
                axes.plot(steps[-1], value[-1], "*", color=colour, ms=9)
            axes.fill_between(steps, low, high, color=colour, alpha=0.2, lw=0)
    for member in group.members:
        if (marker := _LONE_MARKERS.get(member.status)) and key in member.curves:
            curve = own_curve(member, key, by_seconds)
            axes.plot(*curve, color=colour, ls=":", lw=1.2, marker=marker, markevery=[-1])


def _final_scores(shown: Coloured) -> Plot:
    labels = [wrapped(group.label, 60) for group, _ in shown]
    figure, panels = _panels(len(_FINALS), (0.15 + _height_of(labels)) * len(shown), 0.9)
    for axes, (key, title) in zip(panels, _FINALS.items(), strict=True):
        for y, (group, colour) in enumerate(shown):
            if key in group.final:
                value, low, high = group.final[key]
                seeds = group.finals(key)
                axes.plot(
                    [low, high], [y, y], color=colour, alpha=0.4, lw=11, solid_capstyle="butt"
                )
                axes.plot(seeds, [y] * len(seeds), "o", color=colour, ms=4, zorder=3)
                axes.plot(value, y, "|", color="black", ms=15, mew=1.4)
        axes.set(title=title, ylim=(len(shown) - 0.5, -0.5))
        axes.set_yticks(range(len(shown)), [""] * len(shown))
        axes.grid(alpha=0.25)
    panels[0].set_yticks(range(len(shown)), labels)
    panels[1].set_xlim(-0.03, 1.03)
    panels[1].xaxis.set_major_formatter(PercentFormatter(1))
    caption = (
        "The evaluation at the end. The stroke is the interquartile mean, the bar the range "
        "(two or three seeds) or a 95% bootstrap interval (more), and each dot a seed."
    )
    return Plot("Final results", caption, figure)


def _height_of(labels: Sequence[str]) -> float:
    """Return the inches that the tallest of these wrapped labels takes."""
    return 0.15 * max(len(label.splitlines()) for label in labels)


def _achievement_curves(group: Group) -> dict[str, list[np.ndarray]]:
    """By id, from the finished members or, with none, from the unfinished ones."""
    status: Status = "finished" if group.having("finished") else "unfinished"
    keys = dict.fromkeys(key for member in group.having(status) for key in member.curves)
    return {
        key.removeprefix("achievements/"): group.curves(key, status)
        for key in keys
        if key.startswith("achievements/")
    }


def _achievements(tracked: Sequence[tuple[Group, dict[str, list[np.ndarray]]]]) -> Plot:
    ids = list(dict.fromkeys(name for _, curves in tracked for name in curves))
    states = ["" if group.having("finished") else " (unfinished)" for group, _ in tracked]
    titles = [wrapped(g.label + state, 36) for (g, _), state in zip(tracked, states, strict=True)]
    figure, panels = _panels(len(tracked), 0.17 * len(ids) + 0.95 + 1.1 * _height_of(titles))
    for index, (axes, (group, curves)) in enumerate(zip(panels, tracked, strict=True)):
        steps = shared_steps([curve for each in curves.values() for curve in each])
        rates = np.ma.masked_all((len(ids), len(steps)))
        for name, each in curves.items():
            rates[ids.index(name)] = values_at(each, steps).mean(axis=1)
        # A row of metrics covers the steps since the one before.
        start = min(group.cost.before_training, steps[0])
        first = max(2 * steps[0] - steps[1], start) if len(steps) > 1 else start
        edges = np.append(first, np.maximum(steps, start + 1)), np.arange(len(ids) + 1) - 0.5
        mesh = axes.pcolormesh(*edges, rates, vmin=0, vmax=1, rasterized=True)
        axes.set(title=titles[index], ylim=(len(ids) - 0.5, -0.5))
        axes.set_yticks(range(len(ids)), [plain(name, 26) * (index % 3 == 0) for name in ids])
        progress_axis(axes)
        if group.cost.training == 0:
            axes.set(xticks=[], xlabel="No training")
    figure.colorbar(mesh, ax=panels, format=PercentFormatter(1), aspect=10 * figure.get_figheight())
    caption = "The share of training episodes that unlock each achievement, as a mean over seeds."
    return Plot("Achievements", caption, figure)


def _pairs(group: Group) -> list[np.ndarray]:
    """Each member's `[steps, 2]` returns and scores."""
    keys = "episode/return", "episode/score"
    each = [[m.curves[key] for key in keys] for m in group.members if m.curves.keys() >= {*keys}]
    return [values_at(curves, shared_steps(curves)) for curves in each]


def _reward_against_score(shown: Coloured) -> Plot:
    by_reward: dict[Any, list[tuple[Group, str]]] = defaultdict(list)
    for group, colour in shown:
        by_reward[group.settings.get("reward.name", "the reward")].append((group, colour))
    figure, panels = _panels(len(by_reward), 3.1)
    for axes, (reward, members) in zip(panels, by_reward.items(), strict=True):
        for group, colour in members:
            axes.plot(*np.ma.concatenate(_pairs(group)).T, ".", color=colour, alpha=0.35, mew=0)
            ends = [m.final for m in group.members if m.final.keys() >= {"return", "score"}]
            points = [end["return"] for end in ends], [end["score"] for end in ends]
            axes.plot(*points, "D", color=colour, mec="white", ms=7, zorder=3)
        axes.set(xlabel=plain(f"Return under {reward}", 45), ylabel="Score")
        axes.sharey(panels[0])
        axes.grid(alpha=0.25)
    dots = [Line2D([], [], color=c, ls="", marker="o", label=g.label) for g, c in shown]
    add_legend(figure, dots)
    caption = (
        "Dots are moments of training, and diamonds the final evaluations. Where the return "
        "grows and the score does not, the agent is paid for something other than the task."
    )
    return Plot("Reward against score", caption, figure)
