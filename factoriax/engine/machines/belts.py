"""Belts, splitters and crossings push."""

import jax.numpy as jnp
from jax import Array

from factoriax.engine.batching import when
from factoriax.engine.constants import CRAFTERS, TRANSPORT, Machine
from factoriax.engine.machines.passes import (
    WAYS,
    all_items,
    any_route,
    by_facing,
    has_work,
    one_item,
    push,
    routes_of,
)
from factoriax.engine.state import EnvState
from factoriax.engine.tiles import Tiles

_L, _R, _U, _D = WAYS
# By the way that it faces: where a crossing's two lanes run, and where a splitter gives.
_LANES = {_L: (_R, _D), _R: (_L, _D), _U: (_R, _U), _D: (_L, _U)}
_SIDES = {_L: (_U, _D), _R: (_U, _D), _U: (_L, _R), _D: (_L, _R)}


def run_belts(state: EnvState) -> EnvState:
    def loaded(tiles: Tiles) -> Array:
        return tiles.holds(*TRANSPORT) & (tiles.buffer.filled | tiles.in0.filled | tiles.in1.filled)

    needed = has_work(state, state.stands(*TRANSPORT, among=2), loaded)
    return state.replace(tiles=when(needed, _convey, state.tiles))


def _routes(tiles: Tiles) -> Array:
    lanes = by_facing(tiles, Machine.CROSSING, lambda way: sum(map(one_item, _LANES[way])))
    sides = by_facing(tiles, Machine.SPLITTER, lambda way: sum(map(one_item, _SIDES[way])))
    # A splitter gives only if it is full as the phase begins.
    gives = by_facing(tiles, Machine.CONVEYOR_BELT, all_items) | lanes
    gives |= jnp.where(tiles.buffer.count >= 2, sides, 0)
    takers = ~tiles.holds(Machine.NONE, Machine.CROSSING, *CRAFTERS)
    return routes_of(tiles, gives, any_route(takers) | lanes)


def _convey(tiles: Tiles) -> Tiles:
    """In one pass, a tile gives from and takes into the same slot: its lane or its buffer."""
    routes, capacity = _routes(tiles), tiles.capacity
    crossing = tiles.holds(Machine.CROSSING)
    across = push(tiles, tiles.in1.where(crossing, tiles.buffer), routes, capacity, WAYS[:2])
    along = push(tiles, tiles.in0.where(crossing, across), routes, capacity, WAYS[2:])
    return tiles.replace(
        buffer=tiles.buffer.where(crossing, along),
        in0=along.where(crossing, tiles.in0),
        in1=across.where(crossing, tiles.in1),
    )
