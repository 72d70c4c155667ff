"""Which machines are starved, blocked or jammed after a hands-off run, and why."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import jax
import numpy as np

from factoriax.game.engine.constants import (
    CRAFTERS,
    FED_MACHINES,
    TRANSPORT,
    Direction,
    ItemType,
    Machine,
    opposite,
)
from factoriax.game.engine.feeding import FED_BY, feeds, lifts
from factoriax.game.engine.names import words
from factoriax.game.engine.tiles import Tiles
from factoriax.game.factories.plant import Plant, Tile, reached

Trouble = Literal["starved", "blocked", "jammed"]

_BELT, _ARM, _MINER = Machine.CONVEYOR_BELT, Machine.ARM, Machine.MINER
_BUSY_ENOUGH = 0.9  # of the time that a crafter could run
# How likely a fault is to follow from another: a break in the line, what a break leaves unfed,
# what arrives where it should not, and what waits.
_BREAK, _UNFED, _MISFED, _WAITS = range(4)
_Found = Iterator[tuple[int, Trouble, str]]


class Fault(NamedTuple):
    x: int
    y: int
    machine: str
    trouble: Trouble
    cause: str

    def __str__(self) -> str:
        return f"The {self.machine} at ({self.x}, {self.y}) is {self.trouble}: {self.cause}."


class _Load(NamedTuple):
    buffer: ItemType
    inputs: tuple[ItemType, ...]
    product: ItemType  # that waits in it


def faults_in(
    plant: Plant, start: Tiles, end: Tiles, working: np.ndarray, item: ItemType, delivers: bool
) -> list[Fault]:
    """Root causes first, and machines that have no part in making the item last.

    `working` has the share of the window for which each tile ran a recipe or held its product.
    It names where a line breaks, and not each belt that stands still because of that.
    """
    sinks = plant.sinks(item)
    parts = {item, *(part for r in plant.book.needed_for(item) for part, _ in r.inputs)}
    pallets = [tile for tile in plant.machines.values() if tile.kind == Machine.PALLET]
    useful = [miner for miner, ore in plant.digs.items() if ore in parts]
    concerned = {tile[:2] for tile in plant.joined_to(sinks or [*pallets, *useful])}
    last = [tile for tile in plant.feeders if not plant.feeds[tile]]
    to_go = {tile[:2]: n for tile, n in reached(last, plant.feeders.__getitem__).items()}
    after_sinks = reached(
        [arm for sink in sinks for arm in plant.feeds[sink]], plant.feeds.__getitem__
    )
    check = _Check(plant, _loads(plant, start), _loads(plant, end), item)
    ranked = []
    for tile in plant.machines.values():
        found = [*check.of_transport(tile), *check.of_first_load(tile)]
        if tile.kind in CRAFTERS and tile not in after_sinks:
            found += check.of_crafter(tile, working[tile.y * end.width + tile.x])
        elif tile.kind == _MINER and tile not in plant.digs:
            found.append((_BREAK, "starved", "it is not on ore"))
        elif tile.kind == _MINER and plant.digs[tile] not in parts and not delivers:
            if tile[:2] in concerned and plant.feeds[tile]:
                cause = f"it digs {words(plant.digs[tile])}, which makes no {words(item)}"
                found.append((_UNFED, "blocked", cause))
        elif tile in sinks or (tile.kind == Machine.PALLET and not (sinks or plant.feeds[tile])):
            found += check.of_pallet(tile, delivers)
        for rank, trouble, cause in found:
            place = tile[:2] not in concerned, rank, -to_go.get(tile[:2], 0)
            ranked.append((place, Fault(tile.x, tile.y, words(tile.kind), trouble, cause)))
    return [fault for _, fault in sorted(ranked, key=lambda pair: pair[0])]


def _loads(plant: Plant, tiles: Tiles) -> dict[Tile, _Load]:
    held = [np.where(slot.filled, slot.item, 0).tolist() for slot in jax.device_get(tiles).slots]

    def load(tile: Tile) -> _Load:
        buffer, first, second, out = (ItemType(s[tile.y * tiles.width + tile.x]) for s in held)
        return _Load(buffer, tuple(filter(None, (first, second))), out)

    return {tile: load(tile) for tile in plant.machines.values()}


def _listed(items: Iterable[ItemType]) -> str:
    return " and ".join(map(words, dict.fromkeys(items)))


def _named(tile: Tile) -> str:
    return f"the {words(tile.kind)} at ({tile.x}, {tile.y})"


def _why_unfed(giver: Tile, way: Direction, ahead: Tile) -> str:
    """Return in words why a machine does not feed the tile to which it gives."""
    if not ahead.kind:
        return f"it gives to ({ahead.x}, {ahead.y}), where no machine stands"
    if ahead.kind in FED_MACHINES:
        needs = "inputs" if ahead.kind in CRAFTERS else "packs"
        givers = " and ".join(f"{words(kind).split()[-1]}s" for kind in FED_BY[ahead.kind])
        return f"{_named(ahead)} takes its {needs} only from {givers}"
    if ahead.kind == Machine.CROSSING and giver.kind in FED_BY[ahead.kind]:
        return f"no lane of {_named(ahead)} runs {way.name.lower()}"
    if ahead.kind == Machine.CROSSING:
        return f"{_named(ahead)} takes nothing from it: put a belt between them"
    if ahead.kind == Machine.ROCKET:
        return f"{_named(ahead)} takes nothing"
    return f"{_named(ahead)} passes on nothing from this side"


class _Check(NamedTuple):
    plant: Plant
    first: dict[Tile, _Load]  # as the level starts
    last: dict[Tile, _Load]
    item: ItemType

    def is_emptied(self, tile: Tile) -> bool:
        """Return whether an arm takes items out of it."""
        return any(lifts(self.plant.beside(tile, way), way) for way in Direction)

    def of_transport(self, tile: Tile) -> _Found:
        beside = self.plant.beside
        fed = any(opposite(way) in beside(tile, way).ways for way in Direction)
        if tile.kind == _ARM and tile.facing and not beside(tile, opposite(tile.facing)).kind:
            yield _BREAK, "starved", "there is no machine behind it"
        elif tile.kind in TRANSPORT and not fed:
            yield _UNFED, "starved", "nothing feeds it"
        elif tile.kind == _ARM or not self.is_emptied(tile):
            for way in tile.ways:
                yield from self._of_outlet(tile, way, beside(tile, way))

    def _of_outlet(self, tile: Tile, way: Direction, ahead: Tile) -> _Found:
        if not feeds(tile, ahead, way):
            yield _BREAK, "blocked", _why_unfed(tile, way, ahead)
        elif tile.kind == ahead.kind == _BELT and ahead.facing == opposite(way):
            yield _BREAK, "blocked", f"{_named(ahead)} faces it"
        elif ahead.kind in (_BELT, Machine.SPLITTER, Machine.PALLET):
            given, met = self.last[tile].buffer, self.last[ahead].buffer
            if 0 != given != met != 0:
                yield _MISFED, "jammed", f"its {words(given)} meets {words(met)} on {_named(ahead)}"

    def of_first_load(self, tile: Tile) -> _Found:
        """The run starts empty, so it cannot show a jam that the level starts with."""
        load, gets = self.first[tile], self.plant.gets[tile]
        if tile.kind in CRAFTERS and len(set(load.inputs)) < len(load.inputs):
            yield _BREAK, "jammed", f"it starts with {_listed(load.inputs)} in both input slots"
        elif tile.kind in CRAFTERS and load.inputs and gets and not self._fitting(tile, gets, load):
            cause = (
                f"it starts with {_listed(load.inputs)}, which fits no recipe for what it is fed"
            )
            yield _BREAK, "jammed", cause
        elif tile.kind not in FED_MACHINES and gets and load.buffer and load.buffer not in gets:
            cause = f"it starts with {words(load.buffer)}, in the way of {_listed(sorted(gets))}"
            yield _BREAK, "jammed", cause

    def _fitting(self, tile: Tile, gets: set[ItemType], load: _Load) -> list[int]:
        """The ticks of each of the machine's recipes that takes all these items."""
        own = (recipe for recipe in self.plant.book if recipe.machine == tile.kind)
        return [r.ticks for r in own if {*gets, *load.inputs} <= dict(r.inputs).keys()]

    def _shared_feeder(self, tile: Tile) -> Tile | None:
        """One that brings several kinds of item, and is held up by one of them."""
        for feeder in self.plant.feeders[tile]:
            sources = [feeder, *self.plant.feeders[feeder]]
            held = {self.last[source._replace(lane=0)].buffer for source in sources}
            if len(self.plant.gives(feeder)) > 1 and held & set(self.last[tile].inputs):
                return feeder
        return None

    def of_pallet(self, tile: Tile, delivers: bool) -> _Found:
        if held := self.last[tile].buffer:
            yield _WAITS, "jammed", f"it holds {words(held)}, and not {words(self.item)}"
        elif not delivers:
            yield _WAITS, "starved", f"no {words(self.item)} reaches it"

    def of_crafter(self, tile: Tile, working: float) -> _Found:
        load = self.last[tile]
        has, fitting = _listed(load.inputs), self._fitting(tile, set(), load)
        if load.buffer:
            cause = f"a miner's {words(load.buffer)} lies in it, and arms pass that on"
            yield _MISFED, "jammed", cause
        if load.product and not self.is_emptied(tile):
            yield _BREAK, "blocked", f"its {words(load.product)} needs an arm to take it out"
        elif working:
            if working < _BUSY_ENOUGH * min((n / (n + 1) for n in fitting), default=0):
                yield _WAITS, "starved", f"it runs for only {working:.0%} of the time"
        elif len(load.inputs) > len(set(load.inputs)):
            yield _MISFED, "jammed", f"both of its input slots hold {has}"
        elif not fitting:
            cause = f"none of its recipes takes {has}" if has else "the level has no recipe for it"
            yield _MISFED, "jammed", cause
        elif has and (shared := self._shared_feeder(tile)):
            yield (
                _MISFED,
                "jammed",
                f"it is full of {has}, and its other input shares {_named(shared)}",
            )
        else:
            yield _WAITS, "starved", f"it gets only {has}" if has else "no input reaches it"
