"""The goals that the editor can show and set: one count of one thing."""

from typing import NamedTuple

from factoriax.engine.constants import MACHINES, ORES, SCIENCE_PACKS, ItemType
from factoriax.levels.files.nodes import ITEMS, Node
from factoriax.levels.goals import words


class Kind(NamedTuple):
    items: tuple[ItemType, ...]
    sentence: str


KINDS = {
    "holds": Kind(ITEMS, "Hold {}."),
    "placed": Kind(tuple(ItemType[m.name] for m in MACHINES), "Have {} on the map."),
    "mined": Kind(ORES, "Mine {}."),
    "stored": Kind(ITEMS, "Have {} in pallets."),
    "consumed": Kind(SCIENCE_PACKS, "Have labs consume {}."),
}


class Goal(NamedTuple):
    kind: str
    item: ItemType
    amount: int = 1

    @property
    def sentence(self) -> str:
        return KINDS[self.kind].sentence.format(f"{self.amount:,} x {words(self.item)}")

    @property
    def fields(self) -> dict[str, object]:
        return {self.kind: self.item.name.lower(), "count": self.amount}


def read_goal(fields: dict[str, Node]) -> Goal | None:
    """The goal that these keys state, or None if it is more than one count."""
    kind, *others = fields.keys() - {"count"}
    if others or kind not in KINDS:
        return None
    amount = fields["count"].integer() if "count" in fields else 1
    return Goal(kind, fields[kind].member("item", ITEMS), amount)
