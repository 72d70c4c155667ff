"""Small changes to YAML text, which leave every other character where it is.

A `section` is a top-level key, and None stands for the top level itself. The text has no BOM.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import yaml

_NEWLINE = re.compile(r"\r\n|\r|\n")


class _Alias(yaml.Node):
    """Its marks are those of the `*name`, and its value is the node that it stands for."""


class _Loader(yaml.BaseLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        if not self.check_event(yaml.AliasEvent):
            return super().compose_node(parent, index)
        event = self.get_event()
        return _Alias("", self.anchors[event.anchor], event.start_mark, event.end_mark)


def key_name(text: str) -> str:
    """A key as the reader takes it: in either case, with `_`, `-` or spaces between words."""
    return re.sub(r"[\s-]+", "_", text.strip().lower())


def flow(value: object) -> str:
    """The value as YAML on one line."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{flow(k)}: {flow(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    text = str(value)
    return text if re.fullmatch(r"\w+", text) else json.dumps(text)


def _data(node: Any) -> Any:
    if isinstance(node, yaml.MappingNode):
        return {_data(key): _data(value) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return [_data(entry) for entry in node.value]
    return _data(node.value) if isinstance(node, _Alias) else node.value


def _children(node: Any) -> list[Any]:
    if isinstance(node, yaml.MappingNode):
        return [part for pair in node.value for part in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else []


def _walk(node: Any) -> Iterator[Any]:
    yield node
    for child in _children(node):
        yield from _walk(child)


def _pairs(mapping: Any) -> dict[str, Any]:
    return {key_name(_data(key)): (key, value) for key, value in mapping.value}


def _mapping(text: str, section: str | None) -> Any:
    root = yaml.compose(text, _Loader)
    return root if section is None else _pairs(root)[section][1]


def _end(text: str, node: Any) -> int:
    """After the node's last character. A block's own mark lies beyond the comments after it."""
    if _children(node) and not node.flow_style:
        return _end(text, _children(node)[-1])
    return len(text[: node.end_mark.index].rstrip())


def _line(text: str, index: int) -> tuple[int, int]:
    """Where the line around this place starts, and where its line break does."""
    after = _NEWLINE.search(text, index)
    start = max(text.rfind("\n", 0, index), text.rfind("\r", 0, index)) + 1
    return start, after.start() if after else len(text)


def _next_line(text: str, index: int) -> str:
    """The file's line break, and the indent of the line around this place."""
    line, found = text[slice(*_line(text, index))], _NEWLINE.search(text)
    return (found[0] if found else "\n") + line[: len(line) - len(line.lstrip(" "))]


def _replace(text: str, start: int, end: int, new: str) -> str:
    """For names and numbers, among which any `#` starts a comment. Those move to lines above."""
    first, last = _line(text, start)
    first = last - len(text[first:last].lstrip(" "))
    comments = re.findall(r"#[^\r\n]*", text[start:end])
    kept = "".join(comment + _next_line(text, start) for comment in comments)
    return text[:first] + kept + text[first:start] + new + text[end:]


def unshare(text: str, section: str) -> str:
    """Writes out the aliases in a section and to it, so that changing it changes nothing else."""
    root = _mapping(text, None)
    inside = set(_walk(_pairs(root)[section][1])) if section in _pairs(root) else set()
    for node in reversed(list(_walk(root))):
        if isinstance(node, _Alias) and (node in inside or node.value in inside):
            text = text[: node.start_mark.index] + flow(_data(node)) + text[node.end_mark.index :]
    return text


def add(text: str, section: str | None, lines: Sequence[str], after: str | None = None) -> str:
    """Adds `key: value` lines after a key, or after the last one."""
    mapping = _mapping(text, section)
    if not mapping.value:
        end = mapping.end_mark.index - 1
        return text[:end] + ", ".join(lines) + text[end:]
    key, value = mapping.value[-1] if after is None else _pairs(mapping)[after]
    end = _end(text, value)
    gap = ", " if mapping.flow_style else _next_line(text, key.start_mark.index)
    end = end if mapping.flow_style else _line(text, end)[1]
    return text[:end] + "".join(gap + line for line in lines) + text[end:]


def put(text: str, section: str | None, name: str, value: object, after: str | None = None) -> str:
    """Gives a key a new value, or adds the key."""
    pairs = _pairs(_mapping(text, section))
    if name not in pairs:
        return add(text, section, [f"{name}: {flow(value)}"], after)
    key, old = pairs[name]
    if old.start_mark.line == key.end_mark.line:
        return _replace(text, old.start_mark.index, _end(text, old), flow(value))
    return _replace(text, key.end_mark.index, _end(text, old), f": {flow(value)}")


def drop(text: str, section: str, name: str) -> str:
    """Takes a key out of a section that has others too."""
    mapping = _mapping(text, section)
    key, value = pair = _pairs(mapping)[name]
    start, end, place = key.start_mark.index, _end(text, value), mapping.value.index(pair)
    if not mapping.flow_style:
        first, last = _line(text, start)[0], _line(text, end)[1]
        if comment := text[end:last].lstrip():
            return _replace(text, start, last - len(comment), "")
        return _replace(text, len(text[: first - 1].removesuffix("\r")), last, "")
    if place:
        return _replace(text, _end(text, mapping.value[place - 1][1]), end, "")
    return _replace(text, start, mapping.value[1][0].start_mark.index, "")


def put_rows(text: str, section: str, rows: Sequence[str]) -> str:
    """Replaces the rows of a `|` block, which have no spaces in them."""
    block = _mapping(text, section)
    start, end = _line(text, text.index("|", block.start_mark.index))[1], _end(text, block)
    gaps = re.split(r"\S+", text[start:end])[:-1]
    gaps += [_next_line(text, end)] * len(rows)
    return text[:start] + "".join(map(str.__add__, gaps, rows)) + text[end:]
