"""The machines of any map as a graph on the host: where items can go, and which can get there."""

import collections
from collections.abc import Callable, Iterable
from typing import NamedTuple

import jax
import numpy as np

from factoriax.game.engine.constants import CRAFTERS, STEP, Direction, ItemType, Machine, opposite
from factoriax.game.engine.feeding import lifts, outlets, strays
from factoriax.game.engine.recipes import RecipeBook
from factoriax.game.engine.tiles import Tiles

_STEPS = STEP.tolist()


class Tile(NamedTuple):
    x: int
    y: int
    kind: Machine = Machine.NONE
    facing: int = 0
    lane: int = 0  # in the graph, each lane of a crossing is a tile of its own

    @property
    def ways(self) -> tuple[Direction, ...]:
        """The ways in which it gives."""
        return outlets(self.kind, self.facing)

    def in_lane(self, way: int) -> "Tile":
        """Return the part of it that an item passes in this way: a crossing's lane, or all."""
        return self._replace(lane=way) if self.kind == Machine.CROSSING else self


def reached(starts: Iterable[Tile], onward: Callable[[Tile], Iterable[Tile]]) -> dict[Tile, int]:
    """Each tile that can be reached, and in how many steps."""
    steps = dict.fromkeys(starts, 0)
    queue = collections.deque(steps)
    while queue:
        for other in onward(tile := queue.popleft()):
            if other not in steps:
                steps[other] = steps[tile] + 1
                queue.append(other)
    return steps


class Plant:
    """It knows no rates and no jams: an item that it says may arrive can still fail to."""

    def __init__(self, tiles: Tiles, book: RecipeBook) -> None:
        self.book = book
        kinds, facings, ores = jax.device_get(
            [
                tiles.grid(p)
                for p in (tiles.machine, tiles.direction, tiles.ore_item * (tiles.ore > 0))
            ]
        )
        self.machines = {
            (x, y): Tile(x, y, Machine(kinds[y, x]), int(facings[y, x]))
            for y, x in np.argwhere(kinds).tolist()
        }
        self.digs = {
            tile: ItemType(ores[tile.y, tile.x])
            for tile in self.machines.values()
            if tile.kind == Machine.MINER and ores[tile.y, tile.x]
        }
        self.feeds: dict[Tile, list[Tile]] = collections.defaultdict(list)
        self.feeders: dict[Tile, list[Tile]] = collections.defaultdict(list)
        for tile in self.machines.values():
            for giver, taker in self._links(tile):
                self.feeds[giver].append(taker)
                self.feeders[taker].append(giver)
        self.gets: dict[Tile, set[ItemType]] = collections.defaultdict(set)
        self._follow_items()

    def beside(self, tile: Tile, way: int) -> Tile:
        x, y = tile.x + _STEPS[way][0], tile.y + _STEPS[way][1]
        return self.machines.get((x, y), Tile(x, y))

    def _links(self, tile: Tile) -> Iterable[tuple[Tile, Tile]]:
        """Yield a giver and a taker for each way in which this machine tries to move items.

        A taker that refuses them is linked too, since that break is part of the same line.
        """
        for way in tile.ways:
            behind, ahead = self.beside(tile, opposite(way)), self.beside(tile, way)
            if behind.kind and lifts(tile, way):
                yield behind, tile
            if ahead.kind:  # what strays into a crossing is in neither lane
                yield tile.in_lane(way), ahead if strays(tile, ahead, way) else ahead.in_lane(way)

    def gives(self, tile: Tile) -> set[ItemType]:
        gets = self.gets[tile]
        if tile.kind not in CRAFTERS:
            return gets | {self.digs[tile]} if tile in self.digs else gets
        made = (r for r in self.book if r.machine == tile.kind and gets.issuperset(dict(r.inputs)))
        pushed_in = (self.digs[miner] for miner in self.feeders[tile] if miner in self.digs)
        return {*(recipe.output for recipe in made), *pushed_in}

    def _follow_items(self) -> None:
        changed = list(self.digs)
        while changed:
            items = self.gives(tile := changed.pop())
            for taker in self.feeds[tile]:
                if not items <= self.gets[taker]:
                    self.gets[taker] |= items
                    changed.append(taker)

    def joined_to(self, tiles: Iterable[Tile]) -> set[Tile]:
        """These, and all that trade items with them, however indirectly."""
        return set(reached(tiles, lambda tile: [*self.feeds[tile], *self.feeders[tile]]))

    def sinks(self, item: ItemType) -> set[Tile]:
        """The pallets that the item can reach, except those on its way to another."""
        pallets = {t for t, gets in self.gets.items() if t.kind == Machine.PALLET and item in gets}
        last = {pallet for pallet in pallets if not self.feeds[pallet]}
        before = reached(
            last, lambda tile: [t for t in self.feeders[tile] if item in self.gives(t)]
        )
        return last | pallets - before.keys()
