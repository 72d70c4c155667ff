"""The goals that the editor can show and set: one count of one thing."""

from typing import NamedTuple

from factoriax.game.engine.constants import ItemType
from factoriax.game.engine.names import words
from factoriax.game.levels.files.nodes import ITEMS, Node
from factoriax.game.levels.files.yaml_goals import COUNTS

_SENTENCES = {
    "holds": "Hold {}.",
    "placed": "Have {} on the map.",
    "mined": "Mine {}.",
    "stored": "Have {} in pallets.",
    "consumed": "Have labs consume {}.",
    "produced": "Have machines make {}.",
    "rate": "Have machines alone bring {} to pallets within {} ticks.",
}
# What each kind can count. A machine goes by its item.
KINDS = {kind: tuple(ItemType[thing.name] for thing in COUNTS[kind][1]) for kind in _SENTENCES}


class Goal(NamedTuple):
    kind: str
    item: ItemType
    amount: int = 1
    ticks: int | None = None  # of a rate

    @property
    def sentence(self) -> str:
        return _SENTENCES[self.kind].format(f"{self.amount:,} x {words(self.item)}", self.ticks)

    @property
    def fields(self) -> dict[str, object]:
        fields = {self.kind: self.item.name.lower(), "count": self.amount, "ticks": self.ticks}
        return {key: value for key, value in fields.items() if value is not None}

    @property
    def version(self) -> int:
        """The first version of level files that has this kind."""
        return 2 if self.kind in ("produced", "rate") else 1


def read_goal(fields: dict[str, Node]) -> Goal | None:
    """The goal that these keys state, or None if it is more than one count."""
    kind, *others = fields.keys() - {"count", "ticks"}
    if others or kind not in KINDS:
        return None
    amount = fields["count"].integer() if "count" in fields else 1
    ticks = fields["ticks"].integer() if "ticks" in fields else None
    return Goal(kind, fields[kind].member("item", ITEMS), amount, ticks)
