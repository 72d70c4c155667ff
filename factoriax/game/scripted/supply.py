"""Working out from the recipe book what to make next."""

import graphlib
from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from factoriax.game.engine.constants import CRAFTERS, NUM_ITEMS, ORES, ItemType
from factoriax.game.engine.recipes import RecipeBook
from factoriax.game.engine.state import EnvState
from factoriax.game.scripted import skills
from factoriax.game.scripted.plans import Rule

Order = Mapping[ItemType, ArrayLike]


def by_hand(state: EnvState, book: RecipeBook, order: Order) -> list[Rule]:
    """Mines and crafts until the player holds the order."""
    item = _first_lacking(book, order, state.held)
    return [_mine_if_ore(state, item), Rule(item > 0, skills.crafting(item))]


def by_machine(state: EnvState, book: RecipeBook, order: Order) -> list[Rule]:
    """The same with furnaces and assemblers, one recipe at a time."""
    tiles = state.tiles
    crafters = tiles.holds(*CRAFTERS)
    # Inputs already fed still count as owned, or feeding one would change what comes next.
    index = jnp.argmax(skills.fullest(tiles, crafters))
    fed = skills.loaded(tiles.at(index % tiles.width, index // tiles.width), np.arange(NUM_ITEMS))
    item = _first_lacking(book, order, state.held + fed)

    first, second = jnp.asarray(book.table.input_items)[item]
    inputs = first, jnp.where(second > 0, second, first)
    machine = sum(jnp.where(item == recipe.output, int(recipe.machine), 0) for recipe in book)
    feed = skills.next_input(state, inputs, jnp.asarray(book.table.input_counts)[item, 0])
    machines = skills.fullest(tiles, skills.fit_for(tiles, machine, inputs))
    return [
        skills.withdraw(state, crafters & (tiles.out.item > 0)),
        _mine_if_ore(state, item),
        Rule(item > 0, skills.depositing(feed), machines),
    ]


def _mine_if_ore(state: EnvState, item: Array) -> Rule:
    return skills.mine(state, (item >= ORES[0]) & (item <= ORES[-1]), item)


def _first_lacking(book: RecipeBook, order: Order, owned: Array) -> Array:
    """The most basic item that the order lacks, or EMPTY. All that goes into it is owned."""
    graph = {recipe.output: [item for item, _ in recipe.inputs] for recipe in book}
    needs = {item: jnp.asarray(count) for item, count in order.items()}
    first = jnp.int32(ItemType.EMPTY)
    for item in reversed(list(graphlib.TopologicalSorter(graph).static_order())):
        if item not in needs:
            continue
        lacking = jnp.maximum(needs[item] - owned[item], 0)
        first = jnp.where(lacking > 0, int(item), first)
        if recipe := book.get(item):
            runs = (lacking + recipe.count - 1) // recipe.count
            for part, count in recipe.inputs:
                needs[part] = needs.get(part, 0) + runs * count
    return first
