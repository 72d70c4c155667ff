"""The HTML page. It is built as a tree, so that whatever a user named stays text."""

import base64
import typing
from collections.abc import Iterable, Mapping, Sequence
from xml.etree.ElementTree import Element, tostring

from factoriax.tools.report.estimates import Estimate, interval_name
from factoriax.tools.report.figures import COLOURS, Plot, coloured
from factoriax.tools.report.flags import gaming_flags
from factoriax.tools.report.groups import Group, differing_keys, ranked_by
from factoriax.tools.report.runs import FINAL_KEYS, Status, in_words

MAX_REPLAY_BYTES = 40_000_000  # over the whole page

_CSS = """
body { font: 15px/1.5 system-ui, sans-serif; color: #242630; background: white;
  max-width: 1100px; margin: 2rem auto; padding: 0 1rem }
h2 { border-bottom: 2px solid #242630; margin-top: 3rem; overflow-wrap: anywhere }
h3 { margin: 2rem 0 0 }
p, figcaption { color: #565c6c; margin: .2rem 0 .6rem }
img { max-width: 100% }
summary { cursor: pointer; margin-top: 1.5rem; font-weight: 600 }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .3rem 1.2rem .3rem 0;
  border-bottom: 1px solid #dde0e6 }
small { display: block; color: #565c6c; white-space: nowrap }
.table { overflow-x: auto }
.key { border-left: 8px solid transparent; padding-left: .4rem }
.unfinished, .diverged, .repeat, .gamed { background: #fff0c2; border-radius: 4px;
  padding: 0 .35rem }
.diverged, .gamed { background: #ffd9d9 }
.flag { background: #ffd9d9; color: inherit; border-radius: 4px; padding: .5rem .8rem;
  margin-top: 1rem }
.status { white-space: nowrap; width: fit-content }
.replays { display: grid; grid-template-columns: repeat(auto-fill, minmax(330px, 1fr)); gap: 1rem }
figure { margin: 0; overflow-wrap: anywhere }
"""
_INTRODUCTION = (
    "A group is the seeds that share all other settings and the same code. Groups are ranked by "
    "their seeds' best validation, which leans high. The final evaluation decides nothing, and is "
    "the one to publish. Figures are interquartile means over the finished seeds, with their range "
    "for two or three seeds and a 95% bootstrap interval for more. With few seeds, such an "
    "interval is too narrow. Steps are all that a seed used, its search and init_from included."
)


def render(levels: Mapping[str, Sequence[Group]], plots: Mapping[str, Sequence[Plot]]) -> str:
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    head = _tag(
        "head",
        _tag("meta", charset="utf-8"),
        _tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("meta", **{"http-equiv": "Content-Security-Policy", "content": policy}),
        _tag("title", "Factoriax report"),
        _tag("style", _CSS),
    )
    body = _tag("body", _tag("h1", "Factoriax report"), _tag("p", _INTRODUCTION))
    colours = {g.number: colour for shown in coloured(levels).values() for g, colour in shown}
    for level, groups in levels.items():
        body.extend([_tag("h2", level), _results(groups, colours)])
        body.extend([_tag("p", flag, class_="flag") for flag in gaming_flags(groups)])
        if len(groups) > len(COLOURS):
            body.append(_tag("p", f"The figures show the first {len(COLOURS)} of these groups."))
        for plot in plots[level]:
            body.extend([_tag("h3", plot.title), _tag("p", plot.caption), _picture(plot)])
        body.extend([*_settings(groups), _members(groups)])
    body.extend(_replays([group for groups in levels.values() for group in groups]))
    return "<!doctype html>\n" + tostring(
        _tag("html", head, body, lang="en"), "unicode", method="html"
    )


def _tag(tag: str, /, *children: Element | str, **attributes: str) -> Element:
    """`class_` stands for `class`. Text comes before any other children."""
    element = Element(tag, {key.rstrip("_"): value for key, value in attributes.items()})
    element.text = "".join(child for child in children if isinstance(child, str))
    element.extend(child for child in children if isinstance(child, Element))
    return element


def _table(header: Iterable[str], rows: Iterable[Iterable[Element | str]]) -> Element:
    lines = [_tag("tr", *(_tag("td", cell) for cell in row)) for row in rows]
    top = _tag("tr", *(_tag("th", name) for name in header))
    return _tag("div", _tag("table", top, *lines), class_="table")


def _image(data: bytes, kind: str, alt: str) -> Element:
    return _tag("img", src=f"data:image/{kind};base64,{base64.b64encode(data).decode()}", alt=alt)


def _picture(plot: Plot) -> Element:
    return _image(plot.svg, "svg+xml", plot.title)


def _interval(estimates: Mapping[str, Estimate], key: str, seeds: int) -> Element | str:
    if key not in estimates:
        return "none"
    value, low, high = (in_words(part, key) for part in estimates[key])
    name = interval_name(seeds)
    return _tag("div", value, *(_tag("small", text) for text in (f"{low} to {high}", name) if name))


def _titles(order: Sequence[str]) -> list[str]:
    """Of the columns of validation, and those of the final evaluation."""
    validation = [f"Validation {FINAL_KEYS[key].lower()}" for key in order]
    return validation + [f"Final {title.lower()}" for title in FINAL_KEYS.values()]


def _cells(figures: Mapping[str, float], keys: Iterable[str]) -> list[str]:
    return [in_words(figures[key], key) if key in figures else "" for key in keys]


def _status(status: str, count: object = "") -> Element:
    return _tag("div", f"{count} {status}".strip(), class_=f"status {status}")


def _results(groups: Sequence[Group], colours: Mapping[int, str]) -> Element:
    order = ranked_by(groups)
    rows: list[list[Element | str]] = []
    for group in groups:
        counts = {status: len(group.having(status)) for status in typing.get_args(Status)}
        states = [_status(status, n) for status, n in counts.items() if n]
        if group.gamed:
            states.append(_tag("div", f"{group.gamed} may game the reward", class_="status gamed"))
        border = f"border-color: {colours.get(group.number, 'transparent')}"
        parts = [_tag("small", part) for part in group.cost_in_words]
        rows.append(
            [
                _tag("span", str(group.number), class_="key", style=border),
                _tag("b", group.label),
                _tag("div", *states),
                _tag("div", f"{group.cost.total:,}", *parts),
                *(_interval(group.validation, key, len(group.validations(key))) for key in order),
                *(_interval(group.final, key, len(group.finals(key))) for key in FINAL_KEYS),
                _tag("div", *(_tag("div", run) for run in group.runs)),
            ]
        )
    return _table(["", "Group", "Seeds", "Steps", *_titles(order), "Runs"], rows)


def _settings(groups: Sequence[Group]) -> list[Element]:
    keys = differing_keys(groups)
    rows = [[key, *(str(group.settings.get(key, "")) for group in groups)] for key in keys]
    table = _table(["Setting", *(group.label for group in groups)], rows)
    return [_tag("details", _tag("summary", "Settings that differ"), table)] if keys else []


def _members(groups: Sequence[Group]) -> Element:
    order = ranked_by(groups)
    rows: list[list[Element | str]] = [
        [
            *(group.label, member.run, str(member.seed)),
            _status(member.status),
            f"{member.cost.total:,}",
            *_cells(member.validation, order),
            *_cells(member.final, FINAL_KEYS),
        ]
        for group in groups
        for member in group.members
    ]
    header = ["Group", "Run", "Seed", "State", "Steps", *_titles(order)]
    return _tag("details", _tag("summary", "Every seed"), _table(header, rows))


def _replays(groups: Sequence[Group]) -> list[Element]:
    """Each run's, in the order of the groups, as far as they fit."""
    paths = {m.run: m.folder / "episode.gif" for group in groups for m in group.members}
    shown, room, left_out = [], MAX_REPLAY_BYTES, 0
    for run, path in ((run, path) for run, path in paths.items() if path.is_file()):
        if path.stat().st_size > room:
            left_out += 1
            continue
        room -= len(data := path.read_bytes())
        shown.append(_tag("figure", _image(data, "gif", "Replay"), _tag("figcaption", run)))
    note = "The first evaluation episode of each run's best member in validation."
    if left_out:
        note += f" To keep the page small, {left_out} more stay in their folders as episode.gif."
    parts = [_tag("h2", "Replays"), _tag("p", note), _tag("div", *shown, class_="replays")]
    return parts if shown or left_out else []
