"""YAML values that know their line, and that stay text until the format says what they are.

So `y`, `no`, `~` and `010` mean what was typed, and an alias is never expanded.
"""

import contextlib
import dataclasses
import math
import re
from collections.abc import Collection, Iterable, Iterator
from enum import IntEnum
from typing import TypeVar

import yaml

from factoriax.common.checks import whole_number
from factoriax.errors import InputError, UnknownNameError
from factoriax.game.engine.constants import ItemType
from factoriax.game.engine.names import in_full
from factoriax.game.levels.files.places import PlacedError, at
from factoriax.game.levels.files.scalars import exact, writable
from factoriax.game.levels.files.start import MAX_COUNT

E = TypeVar("E", bound=IntEnum)

ITEMS = tuple(ItemType)[1:]


def _place(mark: yaml.Mark) -> str:
    return f"line {mark.line + 1}, column {mark.column + 1}"


def _plain(text: str) -> str:
    return re.sub(r"[\s-]+", "_", text.lower())


def parse(data: bytes) -> "Node":
    try:
        loader = yaml.BaseLoader(data)
        root = loader.get_single_node()
    except yaml.MarkedYAMLError as error:
        problem = ", ".join(filter(None, [error.context, error.problem]))
        advice = "Indent with spaces, not tabs, and put symbols such as '>' or '*' in quotes."
        if "\N{NO-BREAK SPACE}".encode() in data:
            advice = "The file has no-break spaces (U+00A0): replace them with plain ones."
        place = _place(error.problem_mark or error.context_mark)  # type: ignore[arg-type]
        raise PlacedError(place, f"This is not YAML: {problem}. {advice}") from None
    except yaml.reader.ReaderError as error:
        problem = f"This is not UTF-8 text: {error.reason}."
        raise PlacedError(f"position {error.position}", problem) from None
    except (ValueError, OverflowError):  # PyYAML checks neither before `chr` and `int`
        problem = "This is not YAML: an escape or a directive holds too large a number."
        raise PlacedError(_place(loader.get_mark()), problem) from None
    if root is None:
        raise InputError("The file is empty.")
    return Node(root, "The file")


@dataclasses.dataclass(frozen=True)
class Node:
    raw: yaml.Node
    label: str  # what messages call it

    @property
    def is_text(self) -> bool:
        return isinstance(self.raw, yaml.ScalarNode)

    def here(self) -> contextlib.AbstractContextManager[None]:
        return at(_place(self.raw.start_mark))

    def error(self, problem: object) -> PlacedError:
        return PlacedError(_place(self.raw.start_mark), problem)

    def text(self) -> str:
        if not self.is_text:
            raise self.error(f"{self.label} must be a single value.")
        with self.here():
            return writable(str(self.raw.value).strip())

    def word(self, kind: str, choices: Collection[str]) -> str:
        """One of the choices or its plain name, in either case, with `_`, `-` or spaces."""
        word = _plain(self.text())
        if word not in choices and (word := in_full(word)) not in choices:
            raise self.error(UnknownNameError.among(kind, self.text()[:60], choices))
        return word

    def member(self, kind: str, members: Iterable[E]) -> E:
        named = {member.name.lower(): member for member in members}
        return named[self.word(kind, named)]

    def flag(self) -> bool:
        return self.word("value", ("true", "false", "yes", "no")) in ("true", "yes")

    def integer(self, lowest: int = 1, highest: int = MAX_COUNT) -> int:
        value: object = self.text()[:60]
        with contextlib.suppress(ValueError):
            value = exact(self.text())
        with self.here():
            return whole_number(value, self.label, lowest, highest)

    def number(self) -> float:
        with contextlib.suppress(ValueError):
            if math.isfinite(value := float(self.text())) and abs(value) <= MAX_COUNT:
                return value
        raise self.error(f"{self.label} must be a number such as 0.5, not {self.text()[:60]!r}.")

    def entries(self) -> list["Node"]:
        if not isinstance(self.raw, yaml.SequenceNode):
            raise self.error(f"{self.label} must be a list.")
        return [Node(raw, f"An entry of {self.label}") for raw in self.raw.value]

    def pairs(self) -> Iterator[tuple["Node", "Node"]]:
        if not isinstance(self.raw, yaml.MappingNode):
            raise self.error(f"{self.label} must be made of `key: value` pairs.")
        for raw_key, raw_value in self.raw.value:
            key = Node(raw_key, "A key")
            yield key, Node(raw_value, key.text())

    def fields(self, required: Collection[str], optional: Collection[str]) -> dict[str, "Node"]:
        found: dict[str, Node] = {}
        for key, value in self.pairs():
            name = key.word("key", [*required, *optional])
            if name in found:
                raise key.error(f"{name} is given twice.")
            found[name] = value
        if missing := [name for name in required if name not in found]:
            raise self.error(f"{self.label} needs {' and '.join(f'`{n}`' for n in missing)}.")
        return found

    def refuse_newer(self, keys: Collection[str], version: int) -> None:
        """Refuses these keys, which came with version 2, in a file of an earlier version."""
        for key, _ in self.pairs():
            if version < 2 and _plain(key.text()) in keys:
                raise key.error(f"`{key.text()}` is not in version 1. Write `version: 2`.")

    def counts(self) -> dict[ItemType, int]:
        """`item: count` pairs, without those of count 0."""
        found: dict[ItemType, int] = {}
        for key, value in self.pairs():
            item = key.member("item", ITEMS)
            if item in found:
                raise key.error(f"{item.name.lower()} is given twice.")
            found[item] = value.integer(lowest=0)
        return {item: count for item, count in found.items() if count}
