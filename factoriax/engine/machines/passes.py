"""The four passes of a phase, and how a tile reaches its neighbours in one.

Machines stay as they are during a phase. So it first works out its *routes*: a plane in which bit
`way` marks the tiles that can take something in that pass. The passes then only move items.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from factoriax.engine.batching import anywhere, bits_anywhere, unless_idle
from factoriax.engine.constants import STEP, Direction, Machine
from factoriax.engine.platforms import by_platform
from factoriax.engine.slots import Slot, u16
from factoriax.engine.state import EnvState
from factoriax.engine.tiles import Tiles, framed, lookup

T = TypeVar("T")

WAYS = tuple(Direction)  # LEFT, RIGHT, UP, DOWN
_ONE_AT_A_TIME = 4  # this far above a route's bit: it carries one item, and not all that fit


def all_items(way: int) -> int:
    return 1 << way


def one_item(way: int) -> int:
    return 1 << way | 1 << way + _ONE_AT_A_TIME


def opposite(direction: Any) -> Any:
    return ((direction - 1) ^ 1) + 1


def in_row(tiles: Tiles, side: int, distance: int) -> np.ndarray:
    """Whether this many steps to that side stay between the map's left and right edges."""
    columns = np.arange(len(tiles.label)) % tiles.width + distance * STEP[side, 0]
    inside: np.ndarray = (columns >= 0) & (columns < tiles.width)
    return inside


def by_facing(tiles: Tiles, kind: Machine, bits: Callable[[Direction], int]) -> Array:
    """For each machine of this kind, the bits that go with the way that it faces."""
    return lookup({kind | way << 4: bits(way) for way in WAYS}, tiles.label >> 4)


def routes_of(
    tiles: Tiles, gives: Array, takes: Array, source: Callable[[int], int] = opposite
) -> Array:
    """The bits of `takes` that the neighbour on the side `source(way)` has in `gives`."""
    frame, margin = framed(gives, tiles.width)

    def given(way: int) -> Array:
        bits = in_row(tiles, source(way), 1) * np.uint16(one_item(way))
        return frame[margin + STEP[source(way)] @ (1, tiles.width) :][: len(gives)] & bits

    return functools.reduce(operator.or_, map(given, map(int, WAYS))) & takes


def any_route(takers: Array) -> Array:
    return jnp.where(takers, u16(0xFFFF), 0)


def uses(routes: Array, bit: Array) -> Array:
    return routes & u16(1 << bit) > 0


def neighbour(tiles: Tiles, loads: Slot, side: Array, distance: int = 1) -> Slot:
    """For each tile, the load this far on that side. Rows wrap around: routes keep them apart."""
    frame, margin = framed(loads.bits, distance * tiles.width)
    start = jnp.asarray(margin + distance * STEP @ (1, tiles.width))[side]
    return Slot(lax.dynamic_slice(frame, [start], [len(loads.bits)], allow_negative_indices=False))


def push(
    tiles: Tiles, slot: Slot, routes: Array, capacity: Array, ways: Sequence[int] = WAYS
) -> Slot:
    """The plane of slots after these passes. In each, a tile takes what fits from behind it."""

    def one_pass(slot: Slot, way: Array) -> Slot:
        offer = neighbour(tiles, slot, opposite(way))
        offer = offer.at_most(1).where(uses(routes, way + _ONE_AT_A_TIME), offer)
        taken = slot.accepts(offer, capacity).where(uses(routes, way))
        return slot.minus(neighbour(tiles, taken, way)).plus(taken)

    return in_passes(routes, one_pass, slot, ways)


def has_work(state: EnvState, possible: Array, busy: Callable[[Tiles], Array]) -> Array:
    """Whether some episode of the batch has the machines for a phase, and a busy tile.

    `possible` comes from the counts, so a batch without those machines never reads its maps.
    """

    def found() -> Array:
        return bits_anywhere(u16(possible & busy(state.tiles)))

    return unless_idle(anywhere(possible), found) > 0


def in_passes(
    routes: Array, one_pass: Callable[[T, Array], T], value: T, ways: Sequence[int] = WAYS
) -> T:
    """Each pass decides from what the one before left. A CPU skips those with no route."""
    one_pass = jax.jit(one_pass)  # traced once for both platforms

    def lowest_way(carry: tuple[Array, T]) -> tuple[Array, T]:
        left, value = carry
        return left & left - 1, one_pass(value, lax.population_count(~left & left - 1))

    def those_used() -> T:
        used = bits_anywhere(routes).astype(jnp.int32) & sum(1 << way for way in ways)
        return lax.while_loop(lambda carry: carry[0] > 0, lowest_way, (used, value))[1]

    each = np.array(ways, np.int32)
    return by_platform(those_used, lambda: functools.reduce(one_pass, each, value))
