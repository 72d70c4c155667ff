"""The `item` argument of a reward that counts items. None stands for all that it usually counts."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from factoriax.errors import UnknownNameError
from factoriax.game.engine.constants import ORES, SCIENCE_PACKS, ItemType


class ItemChoice(NamedTuple):
    """The items that an argument may name. A config is checked against it before any compile."""

    noun: str
    items: Sequence[ItemType]

    def find(self, value: object) -> ItemType:
        """The item with this number, or this name in either case."""
        for item in self.items:
            if str(value).upper() in (item.name, str(item.value)):
                return item
        name = value.name.lower() if isinstance(value, ItemType) else value
        raise UnknownNameError.among(self.noun, name, [item.name.lower() for item in self.items])


ITEM = ItemChoice("item", tuple(ItemType)[1:])
ORE = ItemChoice("ore", ORES)
PACK = ItemChoice("science pack", SCIENCE_PACKS)

AnyItem = Annotated[ItemType | str | None, ITEM]
AnyOre = Annotated[ItemType | str | None, ORE]
AnyPack = Annotated[ItemType | str | None, PACK]
