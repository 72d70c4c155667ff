"""Which machine feeds which, and so what each would carry, found with no tick of the engine.

It is a guide for shaping and for features, and never the score: it knows no rates and no jams.
Planes are flat. A set of items is a word with one bit for each.
"""

import functools
import operator
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.engine.batching import settled
from factoriax.engine.constants import CRAFTERS, ORE_OF_BLOCK, STEP, Direction, ItemType, Machine
from factoriax.engine.machines.passes import WAYS, opposite
from factoriax.engine.slots import u16
from factoriax.engine.tiles import framed, lookup, stored
from factoriax.factories.pieces import BOOK, crossing, facing_of, kind_of, parts_of, piece

RECIPES = [recipe for recipe in BOOK if recipe.output <= ItemType.SENSOR]
_LONGEST = 96  # line that is followed, in machines

Lanes = tuple[Array, Array]  # horizontal and vertical; they differ only on a crossing


def item_set(*items: int) -> int:
    return sum({1 << item for item in items})


def union(parts: Any) -> Any:
    return functools.reduce(operator.or_, parts)


def _axis(way: int) -> int:
    return int(way >= Direction.UP)


def _outlets() -> dict[int, int]:
    """By piece, a bit for each way in which it gives."""
    straight = (Machine.MINER, Machine.CONVEYOR_BELT, Machine.ARM)
    table = {piece(kind, way): 1 << way for kind in straight for way in WAYS}
    for way in WAYS:
        sides = [side for side in WAYS if _axis(side) != _axis(way)]
        table[piece(Machine.SPLITTER, way)] = sum(1 << side for side in sides)
        table |= {crossing(way, side): 1 << way | 1 << side for side in sides}
    return table


class Links(NamedTuple):
    side: int
    ore: Array  # the set of the ore under each tile
    kind: Array
    gives: Array  # a bit for each way
    fed: Array  # a bit for each way in which items come into the tile

    @classmethod
    def of(cls, ground: Array, pieces: Array) -> "Links":
        side, pieces = len(ground), u16(pieces).ravel()
        kind, gives = kind_of(pieces), lookup(_outlets(), pieces)
        ore = lookup({block: 1 << ore for block, ore in ORE_OF_BLOCK.items()}, u16(ground).ravel())
        frame, margin = framed(kind | gives << 4, side)
        columns = np.arange(side * side) % side

        def feeds(way: int) -> Array:
            behind = frame[margin - STEP[way] @ (1, side) :][: side * side]
            giver, offers = kind_of(behind), behind >> 4 + way & 1 > 0
            takes = _among(kind, Machine.CONVEYOR_BELT, Machine.SPLITTER, Machine.PALLET)
            takes |= _among(kind, *CRAFTERS) & _among(giver, Machine.CONVEYOR_BELT, Machine.ARM)
            lane = (kind == int(Machine.CROSSING)) & (gives >> way & 1 > 0)
            takes |= lane & ~_among(giver, Machine.MINER, Machine.ARM)
            reaches = (kind == int(Machine.ARM)) & (facing_of(pieces) == way)
            reaches &= _among(
                giver, Machine.MINER, Machine.CONVEYOR_BELT, Machine.SPLITTER, *CRAFTERS
            )
            in_row = (columns - STEP[way, 0] >= 0) & (columns - STEP[way, 0] < side)
            return u16((offers & takes | reaches) & in_row) << way

        return cls(side, stored(ore), kind, gives, stored(union(map(feeds, map(int, WAYS)))))

    def _beside(self, plane: Array, axis: int) -> dict[int, Array]:
        """By way along this axis: the plane's value one step that way."""
        frame, margin = framed(plane, self.side)
        ways = map(int, WAYS[2 * axis : 2 * axis + 2])
        return {way: frame[margin + STEP[way] @ (1, self.side) :][: len(plane)] for way in ways}

    def from_feeders(self, lanes: Lanes) -> Lanes:
        """For each tile and axis, the union over the machines that feed it along that axis."""
        across, along = (
            union(
                jnp.where(self.fed >> opposite(way) & 1 > 0, values, 0)
                for way, values in self._beside(lane, axis).items()
            )
            for axis, lane in enumerate(lanes)
        )
        return across, along

    def _lanes(self, own: Lanes, otherwise: Array) -> Lanes:
        crosses = self.kind == int(Machine.CROSSING)
        return jnp.where(crosses, own[0], otherwise), jnp.where(crosses, own[1], otherwise)

    def carried(self) -> Lanes:
        """What each machine would give."""

        def pass_on(lanes: Lanes) -> Lanes:
            arriving = self.from_feeders(lanes)
            inputs = union(arriving)
            made = union(
                u16((self.kind == int(r.machine)) & (inputs & _inputs(r) == _inputs(r)))
                << int(r.output)
                for r in RECIPES
            )
            given = jnp.where(self.kind == int(Machine.MINER), self.ore, inputs)
            return self._lanes(arriving, jnp.where(_among(self.kind, *CRAFTERS), made, given))

        nothing = jnp.zeros_like(self.ore)
        return settled(pass_on, (nothing, nothing), _LONGEST)

    def lacking(self, item: Array, carried: Lanes) -> Lanes:
        """What each idle machine on a way to the sink could use. The sink always wants its item."""
        arrived = stored(union(self.from_feeders(carried)))
        onward = {w: v for axis in (0, 1) for w, v in self._beside(self.fed, axis).items()}
        feeds = stored(union(fed & 1 << way for way, fed in onward.items()))
        idle = [(lane == 0) & (self.kind != int(Machine.MINER)) for lane in carried]
        sink = jnp.where(self.kind == int(Machine.PALLET), u16(1 << item), 0)

        def pass_back(lanes: Lanes) -> Lanes:
            across, along = (
                union(
                    jnp.where(feeds >> way & 1 > 0, values, 0)
                    for way, values in self._beside(lane, axis).items()
                )
                for axis, lane in enumerate(lanes)
            )
            wanted = across | along
            inputs = union(
                jnp.where(
                    (self.kind == int(r.machine))
                    & (wanted >> int(r.output) & 1 > 0)
                    & (arrived | _inputs(r) == _inputs(r)),
                    u16(_inputs(r)),
                    0,
                )
                for r in RECIPES
            )
            asked = jnp.where(_among(self.kind, *CRAFTERS), inputs & ~arrived, wanted)
            across, along = self._lanes((across, along), asked)
            return jnp.where(idle[0], across, 0) | sink, jnp.where(idle[1], along, 0) | sink

        return settled(pass_back, (sink, sink), _LONGEST)


def _among(kinds: Array, *wanted: Machine) -> Any:
    return union(kinds == int(kind) for kind in wanted)


def _inputs(recipe: Any) -> int:
    return item_set(*dict(recipe.inputs))


# By item: the set of it and all that goes into it.
PARTS = np.array([0, *(item_set(*parts_of(item)) for item in range(1, 16))], np.uint16)


def stages_done(ground: Array, pieces: Array, item: Array) -> Array:
    """From 0 to 1. Each part of the item counts once for being made, and once for arriving at a
    crafter that uses it; the item itself, at the sink.
    """
    links = Links.of(ground, pieces)
    carried, parts, own = links.carried(), jnp.asarray(PARTS)[item], u16(1 << item)
    used = {kind: union(_inputs(r) for r in RECIPES if r.machine == kind) for kind in CRAFTERS}
    welcome = jnp.where(links.kind == int(Machine.PALLET), own, lookup(used, links.kind) & ~own)
    reached = jnp.stack([union(carried), union(links.from_feeders(carried)) & welcome])
    done = jnp.bitwise_count(jnp.bitwise_or.reduce(reached, axis=1) & parts)
    return done.sum(dtype=jnp.float32) / (2 * jnp.bitwise_count(parts))
