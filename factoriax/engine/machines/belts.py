"""Belts, splitters and crossings push."""

import jax.numpy as jnp
from jax import Array

from factoriax.engine.constants import CRAFTERS, TRANSPORT, Direction, Machine
from factoriax.engine.machines.passes import has_work, in_four_passes, is_vertical, neighbour, send
from factoriax.engine.slots import u16
from factoriax.engine.state import EnvState
from factoriax.engine.tiles import Tiles


def run_belts(state: EnvState) -> EnvState:
    def loaded(tiles: Tiles) -> Array:
        return tiles.holds(*TRANSPORT) & (tiles.buffer.filled | tiles.in0.filled | tiles.in1.filled)

    needed = has_work(state, state.stands(*TRANSPORT, among=2), loaded)
    at_start = state.tiles.buffer

    def one_pass(tiles: Tiles, towards: Array) -> Tiles:
        return _push(tiles, towards, splitter_full=at_start.count >= 2)

    return state.replace(tiles=in_four_passes(needed, one_pass, state.tiles))


def lane_runs(tiles: Tiles, towards: Array) -> Array:
    """Whether a crossing on each tile has a lane that runs this way."""
    down = ~is_vertical(tiles.direction)
    right = tiles.faces(Direction.LEFT) | tiles.faces(Direction.UP)
    vertical = jnp.where(down, u16(Direction.DOWN), u16(Direction.UP))
    horizontal = jnp.where(right, u16(Direction.RIGHT), u16(Direction.LEFT))
    return ~tiles.faces(0) & ((vertical == u16(towards)) | (horizontal == u16(towards)))


def _push(tiles: Tiles, towards: Array, splitter_full: Array) -> Tiles:
    vertical, crossing = is_vertical(towards), tiles.holds(Machine.CROSSING)
    crosses = crossing & lane_runs(tiles, towards)
    sideways = ~tiles.faces(0) & (is_vertical(tiles.direction) != vertical)
    splits = tiles.holds(Machine.SPLITTER) & splitter_full & sideways
    conveys = tiles.holds(Machine.CONVEYOR_BELT) & tiles.faces(towards)

    # In one pass, a tile gives from and takes into the same slot: its lane or its buffer.
    slot = tiles.in0.where(vertical, tiles.in1).where(crossing, tiles.buffer)
    offered = slot.where(conveys, slot.at_most(1).where(splits | crosses))
    takes = crosses | ~(crossing | tiles.holds(*CRAFTERS))
    taken = slot.accepts(send(tiles, offered, towards), tiles.capacity).where(takes)
    slot = slot.minus(neighbour(tiles, taken, towards)).plus(taken)
    return tiles.replace(
        buffer=slot.where(~crossing, tiles.buffer),
        in0=slot.where(crossing & vertical, tiles.in0),
        in1=slot.where(crossing & ~vertical, tiles.in1),
    )
