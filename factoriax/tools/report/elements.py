"""The elements that the page is made of. It is a tree, so whatever a user named stays text."""

import base64
from collections import Counter
from collections.abc import Iterable, Mapping
from xml.etree.ElementTree import Element

from factoriax.tools.report.figures import Plot
from factoriax.tools.report.groups import Group
from factoriax.tools.report.runs import in_words

_STATES = ("finished", "pruned", "unfinished", "diverged", "repeat")


def tag(name: str, /, *children: Element | str, **attributes: str) -> Element:
    """`class_` stands for `class`. Text comes before any other children."""
    element = Element(name, {key.rstrip("_"): value for key, value in attributes.items()})
    element.text = "".join(child for child in children if isinstance(child, str))
    element.extend(child for child in children if isinstance(child, Element))
    return element


def table(header: Iterable[Element | str], rows: Iterable[Iterable[Element | str]]) -> Element:
    lines = [tag("tr", *(tag("td", cell) for cell in row)) for row in rows]
    top = tag("tr", *(tag("th", name) for name in header))
    return tag("div", tag("table", top, *lines), class_="table")


def image(data: bytes, kind: str, alt: str) -> Element:
    return tag("img", src=f"data:image/{kind};base64,{base64.b64encode(data).decode()}", alt=alt)


def folded(title: str, *children: Element) -> Element:
    """Return a part of the page that shows only its title until the reader opens it."""
    return tag("details", tag("summary", title), *children)


def pictures(plots: Iterable[Plot]) -> list[Element]:
    """Return each figure under its title and its caption."""
    elements = []
    for plot in plots:
        picture = image(plot.svg, "svg+xml", plot.title)
        elements += [tag("h3", plot.title), tag("p", plot.caption), picture]
    return elements


def colour_key(text: str, group: Group, colours: Mapping[int, str]) -> Element:
    """Return a text beside the colour that the group has in the figures, if it is in them."""
    border = f"border-color: {colours.get(group.number, 'transparent')}"
    return tag("span", text, class_="key", style=border)


def badge(state: str, count: object = "") -> Element:
    return tag("div", f"{count} {state}".strip(), class_=f"status {state}")


def seed_states(group: Group) -> Element:
    """Return how many of a group's seeds are in each state."""
    counts = Counter(member.state for member in group.members)
    states = [badge(state, counts[state]) for state in _STATES if counts[state]]
    if group.gamed:
        states.append(tag("div", f"{group.gamed} may game the reward", class_="status gamed"))
    return tag("div", *states)


def cost_to_target(group: Group, key: str) -> Element | str:
    """Return a group's mean steps or seconds to the target, or how many of its seeds got there."""
    if not group.ended:
        return ""
    each = sorted(member.to_target[key] for member in group.ended if key in member.to_target)
    if (mean := group.to_target(key)) is None:
        return f"{len(each)} of {len(group.ended)} reached" if each else "not reached"
    span = f"{in_words(each[0], key)} to {in_words(each[-1], key)}"
    return tag("div", in_words(mean, key), *([tag("small", span)] if len(each) > 1 else []))
