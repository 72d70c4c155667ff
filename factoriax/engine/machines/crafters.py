"""Assemblers and furnaces pull, finish, then start."""

import jax.numpy as jnp
from jax import Array

from factoriax.engine.batching import when
from factoriax.engine.constants import CRAFTERS, Machine
from factoriax.engine.machines.passes import has_work, in_four_passes, neighbour, opposite, send
from factoriax.engine.params import EnvParams
from factoriax.engine.recipes import RecipeBook
from factoriax.engine.slots import Slot
from factoriax.engine.state import EnvState
from factoriax.engine.tiles import Tiles, lookup


def run_crafters(state: EnvState, params: EnvParams) -> EnvState:
    loaded_belts = has_work(state, (Machine.CONVEYOR_BELT,), lambda tiles: tiles.buffer.filled)
    state = state.replace(tiles=in_four_passes(loaded_belts, _pull, state.tiles))
    running = has_work(state, CRAFTERS, lambda tiles: tiles.countdown > 0)
    state = state.replace(tiles=when(running, lambda t: _finish(t, params.recipes), state.tiles))
    fed = has_work(state, CRAFTERS, lambda tiles: tiles.in0.filled | tiles.in1.filled)
    return state.replace(tiles=when(fed, lambda tiles: _start(tiles, params), state.tiles))


def _pull(tiles: Tiles, side: Array) -> Tiles:
    """Each machine is fed one item from a belt on this side that faces it."""
    facing_it = tiles.holds(Machine.CONVEYOR_BELT) & tiles.faces(opposite(side))
    offer = neighbour(tiles, tiles.buffer.at_most(1).where(facing_it), side)
    offer = offer.where(tiles.holds(*CRAFTERS))
    _, first, second = tiles.receive(offer)
    return tiles.replace(
        buffer=tiles.buffer.minus(send(tiles, tiles.accepts(offer), side)),
        in0=tiles.in0.plus(first),
        in1=tiles.in1.plus(second),
    )


def _finish(tiles: Tiles, book: RecipeBook) -> Tiles:
    running = tiles.holds(*CRAFTERS) & (tiles.countdown > 0)
    due = running & (tiles.countdown == 1) & ~tiles.out.filled
    made = Slot.pack(tiles.out.item, lookup({r.output: r.count for r in book}, tiles.out.item))
    return tiles.replace(out=made.where(due, tiles.out), countdown=tiles.countdown - running)


def _start(tiles: Tiles, params: EnvParams) -> Tiles:
    idle = (tiles.countdown == 0) & ~tiles.out.filled
    # Sorted by item, the two slots meet each recipe in one order only.
    swapped = tiles.in0.item > tiles.in1.item
    low, high = tiles.in1.where(swapped, tiles.in0), tiles.in0.where(swapped, tiles.in1)
    product = jnp.zeros_like(tiles.label)
    low_need, high_need = {}, {}
    for recipe in params.recipes:
        (low_item, low_count), (high_item, high_count) = sorted([(0, 0), *recipe.inputs])[-2:]
        low_need[recipe.output], high_need[recipe.output] = low_count, high_count
        matches = low.has(low_item, low_count) & high.has(high_item, high_count)
        product = jnp.where(tiles.holds(recipe.machine) & matches, int(recipe.output), product)
    starts = idle & (product > 0)

    def left_over(slot: Slot, is_high: Array) -> Slot:
        need = jnp.where(is_high, lookup(high_need, product), lookup(low_need, product))
        return slot.minus(slot.at_most(need)).where(params.keep_surplus).where(starts, slot)

    ticks = lookup({recipe.output: recipe.ticks for recipe in params.recipes}, product)
    return tiles.replace(
        in0=left_over(tiles.in0, swapped),
        in1=left_over(tiles.in1, ~swapped),
        out=Slot.pack(product, 0).where(starts, tiles.out),
        countdown=jnp.where(starts, ticks, tiles.countdown),
    )
