"""Which machines are starved, blocked or jammed after a hands-off run, and why."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from factoriax.engine.constants import CRAFTERS, STEP, Direction, ItemType, Machine
from factoriax.engine.machines.passes import opposite
from factoriax.engine.names import words
from factoriax.engine.params import EnvParams
from factoriax.engine.state import EnvState
from factoriax.factories.links import OUTLETS

Trouble = Literal["starved", "blocked", "jammed"]
_Found = Iterator[tuple[Trouble, str]]

_BELT, _ARM, _MINER = Machine.CONVEYOR_BELT, Machine.ARM, Machine.MINER
_BUSY_ENOUGH = 0.9  # of the time that a crafter could run


class Fault(NamedTuple):
    x: int
    y: int
    machine: str
    trouble: Trouble
    cause: str

    def __str__(self) -> str:
        return f"The {self.machine} at ({self.x}, {self.y}) is {self.trouble}: {self.cause}."


class _Tile(NamedTuple):
    x: int
    y: int
    kind: Machine = Machine.NONE
    facing: int = 0
    buffer: ItemType = ItemType.EMPTY
    inputs: tuple[ItemType, ...] = ()
    product: ItemType = ItemType.EMPTY  # that waits in it

    @property
    def ways(self) -> list[Direction]:
        """In which it gives."""
        return [way for way in Direction if OUTLETS.get(self.kind | self.facing << 4, 0) >> way & 1]


def faults_in(
    start: EnvState,
    end: EnvState,
    params: EnvParams,
    item: ItemType,
    running: np.ndarray,
    delivers: bool,
) -> list[Fault]:
    """`running` has the share of the window for which each tile ran a recipe.

    It names where a line breaks, and not each belt that stands still because of that.
    """
    tiles, had_ore, has_ore = end.tiles, np.asarray(start.tiles.ore) > 0, end.tiles.ore > 0
    kinds, facings = tiles.machine.tolist(), tiles.direction.tolist()
    held = [np.where(slot.filled, slot.item, 0).tolist() for slot in tiles.slots]
    machines = {}
    for index in np.flatnonzero(kinds).tolist():
        y, x = divmod(index, tiles.width)
        buffer, first, second, out = (ItemType(slot[index]) for slot in held)
        kind, inputs = Machine(kinds[index]), tuple(filter(None, (first, second)))
        machines[x, y] = _Tile(x, y, kind, facings[index], buffer, inputs, out)
    plant, faults = _Plant(machines, params, item), []
    for tile in machines.values():
        index = tile.y * tiles.width + tile.x
        found = list(plant.of_transport(tile))
        if tile.kind in CRAFTERS:
            found += plant.of_crafter(tile, running[index])
        elif tile.kind == _MINER and not has_ore[index]:
            found.append(("starved", "its ore ran out" if had_ore[index] else "it is not on ore"))
        elif tile.kind == Machine.PALLET and tile.buffer:
            found.append(("jammed", f"it holds {words(tile.buffer)}, and not {words(item)}"))
        elif tile.kind == Machine.PALLET and not delivers:
            found.append(("starved", f"no {words(item)} reaches it"))
        faults += [Fault(tile.x, tile.y, words(tile.kind), *one) for one in found]
    return faults


class _Plant(NamedTuple):
    machines: dict[tuple[int, int], _Tile]
    params: EnvParams
    item: ItemType

    def beside(self, tile: _Tile, way: int) -> _Tile:
        x, y = tile.x + int(STEP[way, 0]), tile.y + int(STEP[way, 1])
        return self.machines.get((x, y), _Tile(x, y))

    def is_emptied(self, tile: _Tile) -> bool:
        """By an arm."""
        return any(self.beside(tile, way)[2:4] == (_ARM, way) for way in Direction)

    def of_transport(self, tile: _Tile) -> _Found:
        fed = any(opposite(way) in self.beside(tile, way).ways for way in Direction)
        if tile.kind == _ARM and tile.facing and not self.beside(tile, opposite(tile.facing)).kind:
            yield "starved", "there is no machine behind it"
        elif tile.kind in (_BELT, Machine.SPLITTER, Machine.CROSSING) and not fed:
            yield "starved", "nothing feeds it"
        elif tile.kind == _ARM or not self.is_emptied(tile):
            for way in tile.ways:
                yield from self._of_outlet(tile, way, self.beside(tile, way))

    def _of_outlet(self, tile: _Tile, way: Direction, ahead: _Tile) -> _Found:
        other = f"the {words(ahead.kind)} at ({ahead.x}, {ahead.y})"
        if not ahead.kind:
            yield "blocked", f"it gives to ({ahead.x}, {ahead.y}), where no machine stands"
        elif ahead.kind in CRAFTERS and tile.kind not in (_BELT, _ARM):
            yield "blocked", f"{other} takes its inputs only from belts and arms"
        elif ahead.kind == Machine.CROSSING and tile.kind in (_ARM, _MINER):
            yield "blocked", f"{other} takes nothing from it: put a belt between them"
        elif ahead.kind == Machine.CROSSING and way not in ahead.ways:
            yield "blocked", f"no lane of {other} runs {way.name.lower()}"
        elif ahead.kind in (_ARM, _MINER) and not (ahead.kind == _ARM and ahead.facing == way):
            yield "blocked", f"{other} passes on nothing from this side"
        elif tile.kind == ahead.kind == _BELT and ahead.facing == opposite(way):
            yield "blocked", f"{other} faces it"
        elif ahead.kind in (_BELT, Machine.SPLITTER) and 0 != tile.buffer != ahead.buffer != 0:
            yield "jammed", f"its {words(tile.buffer)} meets {words(ahead.buffer)} on {other}"

    def of_crafter(self, tile: _Tile, running: float) -> _Found:
        has = " and ".join(map(words, dict.fromkeys(tile.inputs)))
        own = [recipe for recipe in self.params.recipes if recipe.machine == tile.kind]
        fitting = [recipe for recipe in own if set(tile.inputs) <= dict(recipe.inputs).keys()]
        if tile.buffer:
            yield "jammed", f"a miner's {words(tile.buffer)} lies in it, and arms pass that on"
        if running:
            most = min((recipe.ticks / (recipe.ticks + 1) for recipe in fitting), default=0)
            if running < _BUSY_ENOUGH * most:
                yield "starved", f"it runs for only {running:.0%} of the time"
        elif tile.product:
            why = "cannot be passed on" if self.is_emptied(tile) else "needs an arm to take it out"
            yield "blocked", f"its {words(tile.product)} {why}"
        elif len(tile.inputs) > len(set(tile.inputs)):
            advice = ", as keep_surplus allows: turn that off" * bool(self.params.keep_surplus)
            yield "jammed", f"both of its input slots hold {has}{advice}"
        elif not fitting:
            yield "jammed", f"none of its recipes takes {has}"
        else:
            yield "starved", f"it gets only {has}" if has else "no input reaches it"
