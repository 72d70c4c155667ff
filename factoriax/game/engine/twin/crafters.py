"""Assemblers and furnaces pull, finish, then start."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.game.engine.constants import CRAFTERS, NUM_ITEMS, WAYS, Machine, opposite
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.recipes import Recipe, RecipeBook
from factoriax.game.engine.slots import Slot
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.tiles import Tiles, lookup
from factoriax.game.engine.twin.passes import facing, neighbour


def pull_from_belts(state: EnvState, params: EnvParams) -> EnvState:
    """From each side in turn, a machine is fed one item from a belt that faces it."""
    tiles = state.tiles
    for side in WAYS:
        loaded = tiles.buffer.at_most(1).where(facing(tiles, Machine.CONVEYOR_BELT, opposite(side)))
        offer = neighbour(tiles, loaded, side).where(tiles.holds(*CRAFTERS))
        first, second = tiles.fed(offer, params.one_slot_per_item)
        gone = neighbour(tiles, first.either(second), opposite(side))
        tiles = tiles.replace(
            buffer=tiles.buffer.minus(gone), in0=tiles.in0.plus(first), in1=tiles.in1.plus(second)
        )
    return state.replace(tiles=tiles)


def run_recipes(state: EnvState, params: EnvParams) -> EnvState:
    tiles = state.tiles
    running = tiles.holds(*CRAFTERS) & (tiles.countdown > 0)
    due = running & (tiles.countdown == 1) & ~tiles.out.filled
    counts = {recipe.output: recipe.count for recipe in params.recipes}
    made = Slot.pack(tiles.out.item, lookup(counts, tiles.out.item))
    tiles = tiles.replace(out=made.where(due, tiles.out), countdown=tiles.countdown - running)
    state = state.with_produced(made.where(due).total(np.arange(NUM_ITEMS)))
    return state.replace(tiles=_begin(tiles, _product(tiles, params.recipes), params))


def _sorted_inputs(recipe: Recipe) -> list[tuple[int, int]]:
    """Both `(item, count)` inputs by item, where a missing one is an empty slot."""
    return sorted([(0, 0), *recipe.inputs])[-2:]


def _product(tiles: Tiles, book: RecipeBook) -> Array:
    """What each idle machine can start to make, or 0."""
    # Sorted by item, the two slots meet each recipe in one order only.
    swapped = tiles.in0.item > tiles.in1.item
    low, high = tiles.in1.where(swapped, tiles.in0), tiles.in0.where(swapped, tiles.in1)
    product = jnp.zeros_like(tiles.label)
    for recipe in book:
        first, second = _sorted_inputs(recipe)
        matches = tiles.holds(recipe.machine) & low.has(*first) & high.has(*second)
        product = jnp.where(matches, int(recipe.output), product)
    return jnp.where((tiles.countdown == 0) & ~tiles.out.filled, product, 0)


def _begin(tiles: Tiles, product: Array, params: EnvParams) -> Tiles:
    """Starts the recipe for `product` on each tile where that is not 0."""
    starts = product > 0
    low, high = (
        lookup({recipe.output: _sorted_inputs(recipe)[i][1] for recipe in params.recipes}, product)
        for i in (0, 1)
    )

    def left_over(slot: Slot, other: Slot) -> Slot:
        need = jnp.where(slot.item > other.item, high, low)
        return slot.minus(slot.at_most(need)).where(params.keep_surplus).where(starts, slot)

    ticks = lookup({recipe.output: recipe.ticks for recipe in params.recipes}, product)
    return tiles.replace(
        in0=left_over(tiles.in0, tiles.in1),
        in1=left_over(tiles.in1, tiles.in0),
        out=Slot.pack(product, 0).where(starts, tiles.out),
        countdown=jnp.where(starts, ticks, tiles.countdown),
    )
