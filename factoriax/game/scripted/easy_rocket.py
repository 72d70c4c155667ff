"""Plans for the two scenarios with the `easy_rocket` book, written to be imitated.

They read only what `x_ray_global` shows, and recover from a learner's slips. A trip starts when
something has run out and ends at a fixed stock, so that misjudging a count costs a few steps.
"""

from collections.abc import Iterator

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from factoriax.game.engine.constants import ORES, Action, ItemType, Machine
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.recipes import Recipe
from factoriax.game.engine.slots import u16
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.tiles import Tiles, lookup
from factoriax.game.engine.twin import handling
from factoriax.game.scripted import ground, skills
from factoriax.game.scripted.plans import Rule, only_if

_MINERS = 6
_QUOTA = {Machine.PALLET: 6, Machine.CONVEYOR_BELT: 10, Machine.ARM: 2}
_ASSEMBLERS = 3
_PRODUCTS = (ItemType.HULL, ItemType.ENGINE_UNIT, ItemType.ROCKET)
# Enough for the whole game, with some to spare, so one visit to each miner will do.
_STOCK = dict.fromkeys(ORES, 24) | {
    ItemType.IRON_ORE: 256,
    ItemType.COPPER_ORE: 256,
    ItemType.LIMESTONE: 340,
}
_LOW = 2  # the most that a recipe takes of one ore
_SPARE_HULLS = 5  # a learner that stops a little early still has enough


def miner_bootstrap(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    tiles, carried = state.tiles, skills.carried(state, Machine.MINER)
    working = jnp.sum(tiles.holds(Machine.MINER) & tiles.is_ore)
    # Six on ore may not be enough: a miner that faces a machine is emptied into it.
    yield from _make_miners(state, params, (carried == 0) | (carried + working < _MINERS))
    yield skills.deploy(state, tiles.is_ore)


def easy_rocket(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    tiles, counts = state.tiles, state.machine_counts
    hull, engine, rocket = (skills.recipe_for(params, item) for item in _PRODUCTS)
    yield from _tidy(state, params, (hull, engine, rocket))
    yield from _launch(state)
    yield from _work_every_ore(state, params)
    for kind, quota in _QUOTA.items():
        yield from skills.build(state, counts[kind] < quota, kind)
    # Each of these stays in its assembler, as the sign that it has been made.
    for recipe in (hull, engine):
        item = skills.next_input(state, _items(recipe), recipe.inputs[0][1])
        made = jnp.any(tiles.out.item == recipe.output)
        yield from _assemble(state, ~made, recipe, skills.depositing(item))
    yield from _assemble(state, counts[Machine.ROCKET] == 0, rocket, _load_rocket(state, rocket))
    yield from skills.build(state, counts[Machine.ASSEMBLER] < _ASSEMBLERS, Machine.ASSEMBLER)


def _make_miners(state: EnvState, params: EnvParams, due: Array) -> list[Rule]:
    return only_if(due, *skills.craft(state, skills.recipe_for(params, ItemType.MINER), _MINERS))


def _work_every_ore(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    """Puts a miner on each kind of ore, and keeps some of each in hand."""
    tiles, front = state.tiles, skills.in_front(state)
    short = state.held[front.ore_item] < lookup(_STOCK, front.ore_item)
    yield Rule(front.holds(Machine.MINER) & short, skills.digging(state))

    # Sets of ores, with one bit for each.
    ore = u16(tiles.is_ore) << tiles.ore_item
    worked = lax.reduce_or(jnp.where(tiles.holds(Machine.MINER), ore, 0), (0,))
    low = u16(sum((state.held[item] < _LOW) << item for item in map(int, ORES)))
    missing = len(ORES) - lax.population_count(worked)
    yield from _make_miners(state, params, skills.carried(state, Machine.MINER) < missing)
    yield from only_if(missing > 0, skills.deploy(state, ore & ~worked > 0))
    yield Rule(low > 0, skills.digging(state), tiles.holds(Machine.MINER) & (ore & low > 0))


def _items(recipe: Recipe) -> tuple[int, ...]:
    return tuple(int(item) for item, _ in recipe.inputs)


def _fit(tiles: Tiles, recipe: Recipe) -> Array:
    return skills.fit_for(tiles, recipe.machine, _items(recipe))


def _assemble(state: EnvState, due: Array, recipe: Recipe, action: Array) -> Iterator[Rule]:
    fit = _fit(state.tiles, recipe)
    yield from skills.build(state, due & ~fit.any(), Machine.ASSEMBLER)
    yield Rule(due, action, skills.fullest(state.tiles, fit))


def _load_rocket(state: EnvState, rocket: Recipe) -> Array:
    """Crafts and feeds one part at a time. One of each goes first, to leave no slot for a slip."""
    (hull, hulls_needed), (engine, _) = rocket.inputs
    hulls, engines = (skills.loaded(skills.in_front(state), part) for part in (hull, engine))
    more_hulls = (hulls == 0) | (engines > 0) & (hulls < hulls_needed + _SPARE_HULLS)
    part = jnp.where(more_hulls, int(hull), int(engine))
    return jnp.where(state.held[part] > 0, skills.depositing(part), skills.crafting(part))


def _launch(state: EnvState) -> Iterator[Rule]:
    tiles, rocket = state.tiles, int(ItemType.ROCKET)
    yield skills.place(state, Machine.ROCKET)
    yield skills.withdraw(state, tiles.out.item == rocket)
    yield skills.pick_up((tiles.buffer.item == rocket) | (skills.loaded(tiles, rocket) > 0))


def _tidy(state: EnvState, params: EnvParams, recipes: tuple[Recipe, ...]) -> Iterator[Rule]:
    """Undoes a learner's slips. None of these is due in the player's own games."""
    tiles, front = state.tiles, skills.in_front(state)
    spoiled = front.holds(Machine.ASSEMBLER) & handling.pick_up(front, state.held).possible
    for recipe in recipes:
        spoiled &= ~_fit(front, recipe) & (front.out.item != recipe.output)
    yield Rule(spoiled, Action.PICKUP)
    # An arm could carry off the sign that a part has been made.
    yield skills.pick_up(
        tiles.holds(Machine.ARM) & ground.beside(tiles, tiles.holds(Machine.ASSEMBLER))
    )

    needed = _QUOTA | {Machine.MINER: _MINERS, Machine.ASSEMBLER: _ASSEMBLERS, Machine.ROCKET: 1}
    surplus = state.machine_counts - np.array([needed.get(kind, 0) for kind in Machine])
    crowded = (state.machine_counts.sum() >= params.max_machines) | ~ground.apart(tiles).any()
    yield Rule(crowded & (surplus.max() > 0), Action.PICKUP, tiles.machine == u16(surplus.argmax()))
