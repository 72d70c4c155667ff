"""Lee's maze routing for belts, with crossings, on a factory that grows back from its sink."""

import copy
import itertools
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from factoriax.game.engine.constants import ORE_OF_BLOCK, BlockType, Direction, Machine, opposite
from factoriax.game.factories.making.grid import Grid, members, shifted
from factoriax.game.factories.pieces import SINK, crossing, facing_of, piece

_CROSSING_COST = 5  # in belts, for the crossing and the belt beyond it
_BELT, _ARM = int(Machine.CONVEYOR_BELT), int(Machine.ARM)


class NoRouteError(Exception):
    """What has been laid so far leaves no way to go on."""


class Source(NamedTuple):
    """A miner, an arm or a splitter that could stand on a tile, and give an item one way."""

    item: int
    kind: int
    tile: int
    way: int


class Board:
    def __init__(self, grid: Grid, ground: np.ndarray, sink: int, crossings: int) -> None:
        self.grid, self.crossings = grid, crossings
        self.pieces = {sink: SINK}  # in the order of their laying
        self.free = grid.where(ground != BlockType.WATER) & ~(1 << sink)
        self.ore = {int(ore): grid.where(ground == block) for block, ore in ORE_OF_BLOCK.items()}
        self.belts: dict[int, int] = {}  # by item
        self.straight = 0  # the belts that a crossing could replace
        self.corners: list[Source] = []  # the splitters that could replace a belt
        self._horizontal = 0

    def copy(self) -> "Board":
        twin = copy.copy(self)
        twin.pieces, twin.belts, twin.corners = {**self.pieces}, {**self.belts}, [*self.corners]
        return twin

    def put(self, tile: int, laid: int) -> None:
        self.pieces[tile] = laid
        self.free &= ~(1 << tile)

    def has_room(self, start: int, tiles: int) -> bool:
        """Whether so many free tiles can be reached from the start."""
        sizes = map(int.bit_count, self.grid.waves(start, self.free))
        return any(total > tiles for total in itertools.accumulate(sizes))

    def miners(self, ore: int) -> list[Source]:
        tiles = members(self.ore[ore] & self.free)
        return [Source(ore, Machine.MINER, tile, way) for tile in tiles for way in self.grid.steps]

    def arms(self, item: int, crafter: int) -> list[Source]:
        beside = ((crafter + step, way) for way, step in self.grid.steps.items())
        return [Source(item, _ARM, tile, way) for tile, way in beside if self.free >> tile & 1]

    def connect(self, rng: random.Random, sources: Sequence[Source], targets: int) -> Source:
        """Lays the nearest of the sources, and belts from it to one of the targets."""
        steps, seen, waves = self.grid.steps, 0, [targets]
        outlets = sum({1 << source.tile + steps[source.way] for source in sources})
        crossable = [(step, belts) for step in steps.values() if (belts := self._crossable(step))]
        while any(waves[-_CROSSING_COST:]):
            if waves[-1] & outlets:
                near = [s for s in sources if waves[-1] >> s.tile + steps[s.way] & 1]
                for source in rng.sample(near, len(near)):
                    if (route := self._trace(source, waves)) is not None:
                        self._lay(source, route)
                        return source
            front = self.grid.beside(waves[-1])
            if len(waves) > _CROSSING_COST:
                for step, belts in crossable:
                    if over := shifted(waves[-_CROSSING_COST], step) & belts:
                        front |= shifted(over, step)
            waves.append(front & self.free & ~seen)
            seen |= waves[-1]
        raise NoRouteError

    def _crossable(self, step: int) -> int:
        if self.crossings <= 0:
            return 0
        return self.straight & (~self._horizontal if abs(step) == 1 else self._horizontal)

    def _trace(self, source: Source, waves: list[int]) -> list[tuple[int, int]] | None:
        """Each tile down to the target, and the way on from it. It turns only where it must."""
        steps, way, depth = self.grid.steps, source.way, len(waves) - 1
        tile, route = source.tile + steps[way], []
        if not depth and source.kind != _ARM:  # only an arm can feed a crafter with no belt
            return None
        while depth:
            for turn in (way, *steps):
                ahead, beyond = tile + steps[turn], tile + 2 * steps[turn]
                if waves[depth - 1] >> ahead & 1 and ahead != source.tile:
                    route.append((tile, turn))
                    tile, depth = ahead, depth - 1
                    break
                before = waves[depth - _CROSSING_COST] if depth > _CROSSING_COST else 0
                crosses = before >> beyond & self._crossable(steps[turn]) >> ahead & 1
                if crosses and beyond != source.tile:
                    route += [(tile, turn), (ahead, turn)]
                    tile, depth = beyond, depth - _CROSSING_COST
                    break
            else:
                return None
            way = turn
        self.straight &= ~(1 << tile)  # a belt that is joined from the side stays a belt
        return route

    def _lay(self, source: Source, route: list[tuple[int, int]]) -> None:
        for index in reversed(range(len(route))):
            (tile, way), bit = route[index], 1 << route[index][0]
            if tile in self.pieces:
                self.pieces[tile] = crossing(way, facing_of(self.pieces[tile]))
                self.crossings, self.straight = self.crossings - 1, self.straight & ~bit
                self.belts = {item: belts & ~bit for item, belts in self.belts.items()}
                continue
            self.put(tile, piece(_BELT, way))
            self.belts[source.item] = self.belts.get(source.item, 0) | bit
            self._horizontal |= bit * (abs(self.grid.steps[way]) == 1)
            if index == len(route) - 1:  # a crafter takes nothing from a crossing or a splitter
                continue
            if way != (route[index - 1][1] if index else source.way):
                if source.kind == Machine.MINER:
                    self.corners.append(Source(source.item, Machine.SPLITTER, tile, opposite(way)))
            elif index:  # and a crossing nothing from an arm or a miner
                self.straight |= bit
        facing = source.way
        if source.kind == Machine.SPLITTER:
            facing = across(source.way)
            self.corners = [corner for corner in self.corners if corner.item != source.item]
        self.put(source.tile, piece(source.kind, facing))

    def planes(self) -> tuple[np.ndarray, np.ndarray]:
        """The blueprint, and when each of its pieces was laid."""
        side, at = self.grid.side, [self.grid.index[tile] for tile in self.pieces]
        planes = np.zeros((2, side * side), np.uint16)
        planes[:, at] = list(self.pieces.values()), range(len(at))
        return planes[0].reshape(side, side).astype(np.uint8), planes[1].reshape(side, side)


def across(way: int) -> int:
    """A way at right angles, in which a splitter faces to give this way."""
    return Direction.UP if way <= Direction.RIGHT else Direction.LEFT
