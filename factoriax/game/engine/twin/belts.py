"""Belts, splitters and crossings push."""

from jax import Array

from factoriax.game.engine.constants import (
    CRAFTERS,
    CROSSING_LANES,
    MAX_SLOT_COUNT,
    SLOT_CAPACITY,
    SPLITTER_SIDES,
    WAYS,
    Machine,
)
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.slots import u16
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.twin.passes import facing, push


def run_belts(state: EnvState, params: EnvParams) -> EnvState:
    """In one pass, a tile gives from and takes into the same slot: its lane or its buffer."""
    tiles = state.tiles
    # A splitter gives only if it is full as the phase begins.
    full = tiles.buffer.count >= SLOT_CAPACITY[Machine.SPLITTER]
    crossing = tiles.holds(Machine.CROSSING)

    def has_lane(way: int) -> Array:
        return facing(tiles, Machine.CROSSING, *(f for f in WAYS if way in CROSSING_LANES[f]))

    def most(way: int) -> Array:
        splits = facing(tiles, Machine.SPLITTER, *(f for f in WAYS if way in SPLITTER_SIDES[f]))
        one = u16(has_lane(way) | splits & full)
        return one + facing(tiles, Machine.CONVEYOR_BELT, way) * u16(MAX_SLOT_COUNT)

    def takes(way: int) -> Array:
        return ~tiles.holds(Machine.CROSSING, *CRAFTERS) | has_lane(way)

    across = push(tiles, tiles.in1.where(crossing, tiles.buffer), most, takes, WAYS[:2])
    along = push(tiles, tiles.in0.where(crossing, across), most, takes, WAYS[2:])
    tiles = tiles.replace(
        buffer=tiles.buffer.where(crossing, along),
        in0=along.where(crossing, tiles.in0),
        in1=across.where(crossing, tiles.in1),
    )
    return state.replace(tiles=tiles)
