"""Which machine feeds which, and so what each would carry, found with no tick of the engine.

It is a guide for shaping and for features, and never the score: it knows no rates and no jams.
Planes are flat. A set of items is a word with one bit for each: 16 bits on the usual canvas, and
32 on a larger one, where the rocket's parts are made.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.game.engine.batching import fixed_point
from factoriax.game.engine.constants import (
    CRAFTERS,
    ORE_OF_BLOCK,
    ORES,
    STEP,
    WAYS,
    Direction,
    ItemType,
    Machine,
    bit_mask,
    opposite,
)
from factoriax.game.engine.feeding import FED_BY, FED_BY_BITS, INLET_BITS, LIFTERS, OUTLET_BITS
from factoriax.game.engine.kernel import entries
from factoriax.game.engine.platforms import kernel_or_twin
from factoriax.game.engine.recipes import RecipeBook
from factoriax.game.engine.slots import folded, u16
from factoriax.game.engine.tiles import lookup, shifted
from factoriax.game.factories.levels import CANVAS
from factoriax.game.factories.pieces import (
    inputs_of,
    kind_of,
    parts_of,
    recipe_for,
)

Lanes = tuple[Array, Array]  # horizontal and vertical; they differ only on a crossing

_BELT, _MINER = Machine.CONVEYOR_BELT, Machine.MINER
_STEPS = 6  # an item moves this many machines on between two turns of the crafters


def item_set(*items: int) -> int:
    """Return the set of these items, as a word."""
    return bit_mask(items)


def word_for(side: int) -> Any:
    """The type of a set of items, on a map of this side."""
    return np.uint16 if side <= CANVAS else np.uint32


@functools.cache
def _book(word: Any) -> RecipeBook:
    """The recipes that a task can use."""
    fitting = (part for part in parts_of(ItemType.ROCKET) if part < np.iinfo(word).bits)
    return RecipeBook(recipe_for(part) for part in sorted(set(fitting) - set(ORES)))


def _recipes(word: Any) -> list[tuple[Machine, Any, Any]]:
    """The machine, the set of the inputs and the set of the output, of each."""
    sets = ((r.machine, item_set(*inputs_of(r.output)), 1 << r.output) for r in _book(word))
    return [(machine, word(inputs), word(output)) for machine, inputs, output in sets]


@functools.cache
def parts_by_item(word: Any) -> np.ndarray:
    """By item: the set of it and all that goes into it."""
    table = np.zeros(np.iinfo(word).bits, word)
    for item in (*ORES, *(recipe.output for recipe in _book(word))):
        table[item] = item_set(*parts_of(item))
    return table


def union(parts: Any) -> Any:
    return functools.reduce(operator.or_, parts)


def over_tiles(words: Array) -> Array:
    """The union along the last axis."""
    return jnp.bitwise_or.reduce(folded(jnp.bitwise_or, words), axis=-1)


def _axis(way: int) -> int:
    return int(way >= Direction.UP)


def among(kinds: Array, *wanted: Machine) -> Any:
    return union(kinds == int(kind) for kind in wanted)


def _beside(plane: Array, side: int, way: int) -> Array:
    """The plane's values one step in a way."""
    return shifted(plane, side, *STEP[way].tolist())


def _linked(pieces: Array, side: int) -> list[Array]:
    """Return the ways in which each tile gives, and those in which its feeders lie.

    This is `feeding.feeds` on planes. A blueprint's pallet is its sink, which feeds none.
    """
    kind, gives, takes = kind_of(pieces), lookup(OUTLET_BITS, pieces), lookup(INLET_BITS, pieces)
    givers = lookup(FED_BY_BITS, kind) & ~u16(1 << Machine.PALLET)

    def feeder(at: int) -> Array:
        way = opposite(at)
        usable = (takes & 1 << way > 0) & (givers >> _beside(kind, side, at) & 1 > 0)
        arrives = among(kind, *LIFTERS) | (_beside(gives, side, at) & 1 << way > 0)
        return u16(usable & arrives) << at

    return [gives, union(map(feeder, map(int, WAYS)))]


class Flow(NamedTuple):
    carries: Lanes  # what each machine would give
    lacks: Lanes  # what an idle one on a way to the sink could use; the sink always wants its item


class Links(NamedTuple):
    side: int
    ore: Array  # the set of the ore under each tile
    kind: Array
    gives: Array  # a bit for each way
    feeders: Array  # a bit for each way in which a machine lies that feeds this one

    @classmethod
    def of(cls, ground: Array, pieces: Array) -> "Links":
        side, pieces = len(ground), u16(pieces).ravel()
        ore = lookup({block: 1 << ore for block, ore in ORE_OF_BLOCK.items()}, u16(ground).ravel())
        gives, feeders = kernel_or_twin(entries.links, _linked, pieces, side=side)
        return cls(side, ore.astype(word_for(side)), kind_of(pieces), gives, feeders)

    @property
    def _rounds(self) -> int:
        """The most turns that the crafters get."""
        return max(self.side, CANVAS)

    def set_of(self, item: Array) -> Array:
        return jnp.asarray(1 << item).astype(self.ore.dtype)

    def _gathered(self, lanes: Lanes, ways: Array) -> Lanes:
        """For each tile and axis, the union over its neighbours in these ways."""
        left, right, up, down = (
            jnp.where(ways & 1 << way > 0, _beside(lanes[_axis(way)], self.side, way), 0)
            for way in map(int, WAYS)
        )
        return left | right, up | down

    def from_feeders(self, lanes: Lanes) -> Lanes:
        return self._gathered(lanes, self.feeders)

    def _onward(self) -> dict[int, Array]:
        """By way, whether each machine feeds its neighbour there."""
        return {
            way: _beside(self.feeders, self.side, way) & 1 << opposite(way) > 0
            for way in map(int, WAYS)
        }

    def dead_ends(self) -> Array:
        """The machines that feed none."""
        return (self.kind > 0) & ~union(self._onward().values())

    def crossable(self) -> Array:
        """`[2, tiles]`: the straight belts that a horizontal and a vertical line could cross."""
        gives = among(self.kind, *FED_BY[Machine.CROSSING])
        takes = among(self.kind, *(kind for kind in FED_BY if Machine.CROSSING in FED_BY[kind]))
        left, right, up, down = (
            (self.gives << 5 | self.feeders == 1 << 5 + way | 1 << opposite(way))
            & _beside(gives, self.side, opposite(way))
            & _beside(takes, self.side, way)
            for way in map(int, WAYS)
        )
        return among(self.kind, _BELT) & (jnp.stack([up | down, left | right]) > 0)

    def _spread(self, ways: Array, own: Callable[[Lanes], Array]) -> Lanes:
        """Sets that begin as each tile's `own`, and that it also takes from these ways."""
        crosses = among(self.kind, Machine.CROSSING)

        def one_round(lanes: Lanes) -> Lanes:
            begun = own(lanes)

            def step(_: Array, lanes: Lanes) -> Lanes:
                across, along = self._gathered(lanes, ways)
                shared = jnp.where(crosses, 0, across | along | begun)
                return across | shared, along | shared

            spread: Lanes = jax.lax.fori_loop(0, _STEPS, step, lanes)
            return spread

        return fixed_point(one_round, (jnp.zeros_like(self.ore),) * 2, self._rounds)

    def flow(self, item: Array) -> Flow:
        def by_kernel(planes: tuple[Array, ...], item: Array) -> Flow:
            ore, kind, _, feeders = planes
            carries, lacks = entries.flow((ore, kind, feeders), item, book, side, rounds, _STEPS)
            return Flow((carries[0], carries[1]), (lacks[0], lacks[1]))

        def twin(planes: tuple[Array, ...], item: Array) -> Flow:
            return Links(side, *planes)._flow(item)

        side, rounds, book = self.side, self._rounds, _book(word_for(self.side))
        carries, lacks = kernel_or_twin(by_kernel, twin, self[1:], item)
        busy = self.delivering(item, carries)  # they pass the sink's wish on, but lack nothing
        return Flow(carries, (jnp.where(busy, 0, lacks[0]), jnp.where(busy, 0, lacks[1])))

    def delivering(self, item: Array, carries: Lanes) -> Array:
        """The belts that carry the item and no other, which another line can join."""
        return among(self.kind, _BELT) & (carries[0] == self.set_of(item))

    def _flow(self, item: Array) -> Flow:
        kind, crafts = self.kind, among(self.kind, *CRAFTERS)
        recipes = _recipes(word_for(self.side))

        def made(carries: Lanes) -> Array:
            held = union(self.from_feeders(carries))
            products = (
                jnp.where(among(kind, machine) & (held & inputs == inputs), output, 0)
                for machine, inputs, output in recipes
            )
            return jnp.where(among(kind, _MINER), self.ore, union(products))

        carries = self._spread(jnp.where(crafts, 0, self.feeders), made)
        held, feeds = union(self.from_feeders(carries)), self._onward()
        onward = union(u16(feeds[way] & (carries[_axis(way)] == 0)) << way for way in feeds)

        def asked(lacks: Lanes) -> Array:
            wanted = union(self._gathered(lacks, onward))
            fits = (
                (among(kind, machine) & (wanted & output > 0) & (held | inputs == inputs), inputs)
                for machine, inputs, output in recipes
            )
            parts = union(jnp.where(could, inputs, 0) for could, inputs in fits) & ~held
            ends = among(kind, Machine.PALLET) | self.delivering(item, carries)
            return jnp.where(ends, self.set_of(item), parts)

        return Flow(
            carries, self._spread(jnp.where(crafts | among(kind, _MINER), 0, onward), asked)
        )

    def stages_done(self, item: Array, carries: Lanes) -> Array:
        """From 0 to 1. Each part of the item counts once for being made, and once for arriving at
        a crafter that uses it; the item itself, at the sink.
        """
        word, own = word_for(self.side), self.set_of(item)
        parts = jnp.asarray(parts_by_item(word))[item]
        used = union(jnp.where(among(self.kind, k), inputs, 0) for k, inputs, _ in _recipes(word))
        welcome = jnp.where(among(self.kind, Machine.PALLET), own, used & ~own)
        reached = union(carries), union(self.from_feeders(carries)) & welcome
        done = sum(jnp.bitwise_count(over_tiles(words) & parts) for words in reached)
        return jnp.float32(done) / (2 * jnp.bitwise_count(parts))

    def rate_guess(self, item: Array, carries: Lanes) -> Array:
        """The items a tick, if each crafter that can make the item never had to wait."""
        cycles = np.ones(np.iinfo(word := word_for(self.side)).bits, np.float32)
        for recipe in _book(word):
            cycles[recipe.output] = recipe.ticks + 1
        makers = among(self.kind, *CRAFTERS) & (carries[0] == self.set_of(item))
        return makers.sum(dtype=jnp.float32) / jnp.asarray(cycles)[item]
