"""The part of a level that the editor shows and changes, as plain values."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from factoriax.game.engine.constants import BlockType, Direction, ItemType, Machine
from factoriax.tools.editor.goals import Goal

Spot = tuple[int, int]  # x, y
Stacks = tuple[tuple[ItemType, int], ...]  # in the items' order, without counts of 0


def stacks(counts: Mapping[ItemType, int]) -> Stacks:
    return tuple(sorted((item, count) for item, count in counts.items() if count))


class Tile(NamedTuple):
    """All that a legend's entry can say. A field that does not apply keeps its default."""

    block: BlockType = BlockType.DIRT
    ore: int = 0
    machine: Machine = Machine.NONE
    facing: Direction = Direction.DOWN
    slots: tuple[tuple[str, ItemType, int], ...] = ()
    player: bool = False
    inventory: Stacks | None = None  # a player's own, in place of the shared one

    @property
    def occupied(self) -> bool:
        return self.player or self.machine != Machine.NONE

    @property
    def ground(self) -> "Tile":
        return Tile(self.block, self.ore)


@dataclasses.dataclass(frozen=True)
class Draft:
    """A change shares the rows that it leaves alone, so a long history is small."""

    rows: tuple[tuple[Tile, ...], ...]
    inventory: Stacks
    goal: Goal | None  # None for one that only the file can state
    steps: int

    @property
    def size(self) -> tuple[int, int]:
        return len(self.rows[0]), len(self.rows)

    def at(self, spot: Spot) -> Tile:
        return self.rows[spot[1]][spot[0]]

    def players(self) -> Iterator[Spot]:
        """In reading order, as the game numbers them."""
        return ((x, y) for y, row in enumerate(self.rows) for x, t in enumerate(row) if t.player)

    def with_tiles(self, tiles: Mapping[Spot, Tile]) -> "Draft":
        rows = list(self.rows)
        for y in {y for _, y in tiles}:
            rows[y] = tuple(tiles.get((x, y), tile) for x, tile in enumerate(rows[y]))
        return dataclasses.replace(self, rows=tuple(rows))

    def resized(self, width: int, height: int) -> "Draft":
        """Cut, or filled up with dirt, on the right and at the bottom."""
        dirt = (Tile(),) * width
        rows = (self.rows + (dirt,) * height)[:height]
        return dataclasses.replace(self, rows=tuple((row + dirt)[:width] for row in rows))
