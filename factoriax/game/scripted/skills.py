"""The skills that plans are written in. Each gives rules; items and kinds may be traced."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from factoriax.errors import InputError
from factoriax.game.engine.constants import (
    MACHINE_ITEM_OFFSET,
    Action,
    Direction,
    ItemType,
    Machine,
)
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.recipes import Recipe
from factoriax.game.engine.slots import u16
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.tiles import Tiles
from factoriax.game.scripted import ground
from factoriax.game.scripted.plans import Rule, only_if


def crafting(item: ArrayLike) -> Array:
    return jnp.asarray(item, jnp.int32) + (Action.CRAFT_IRON_PLATE - ItemType.IRON_PLATE)


def depositing(item: ArrayLike) -> Array:
    return jnp.asarray(item, jnp.int32) + (Action.DEPOSIT_COAL - ItemType.COAL)


def placing(kind: ArrayLike) -> Array:
    return jnp.asarray(kind, jnp.int32) + (Action.PLACE_MINER - Machine.MINER)


def recipe_for(params: EnvParams, item: ItemType) -> Recipe:
    recipe = params.recipes.get(item)
    if recipe is None:
        raise InputError(f"This level's scripted player needs a recipe for {item.name}.")
    return recipe


def in_front(state: EnvState) -> Tiles:
    return state.tiles.at(*state.ahead())


def carried(state: EnvState, kind: Machine) -> Array:
    return state.held[kind + MACHINE_ITEM_OFFSET]


def loaded(tiles: Tiles, item: ArrayLike) -> Array:
    """How many of an item the input slots hold."""
    first, second = (slot.where(slot.item == u16(item)).count for slot in (tiles.in0, tiles.in1))
    return first + second


def digging(state: EnvState) -> Array:
    """Takes the ore in front: from a miner that holds some, which is faster, or else by hand."""
    front = in_front(state)
    stocked = front.outlet.filled & (front.outlet.item == front.ore_item)
    return jnp.where(stocked, int(Action.WITHDRAW), int(Action.MINE))


def mine(state: EnvState, due: ArrayLike, ore: ArrayLike) -> Rule:
    return Rule(due, digging(state), state.tiles.ore_item == u16(ore))


def craft(state: EnvState, recipe: Recipe, batch: int = 1) -> list[Rule]:
    """Crafts from ore, fetching what is missing. Once at the first ore, it takes `batch` lots."""
    first, count = recipe.inputs[0]
    enough = jnp.stack([state.held[ore] >= need for ore, need in recipe.inputs])
    stocking = (in_front(state).ore_item == first) & (state.held[first] < batch * count)
    return [
        Rule(enough.all(), crafting(recipe.output)),
        Rule(stocking, digging(state)),
        *(mine(state, ~enough[i], ore) for i, (ore, _) in enumerate(recipe.inputs)),
    ]


def place(state: EnvState, kind: Machine, sites: Array | None = None) -> Rule:
    """Puts down a carried machine: on one of the sites, or wherever it is harmless."""
    if sites is None:
        sites = (ground.bare if kind == Machine.CONVEYOR_BELT else ground.apart)(state.tiles)
    return Rule(carried(state, kind) > 0, placing(kind), sites)


def deploy(state: EnvState, ore: Array) -> Rule:
    """Puts a carried miner on one of these ore tiles, clearing it of any other machine."""
    sites = ore & ~state.tiles.holds(Machine.MINER)
    harmless = sites & ground.avoidable(state.tiles)
    rule = place(state, Machine.MINER, jnp.where(harmless.any(), harmless, sites))
    free = in_front(state).holds(Machine.NONE)
    return rule._replace(action=jnp.where(free, rule.action, int(Action.PICKUP)))


def build(state: EnvState, due: ArrayLike, kind: Machine) -> list[Rule]:
    """Adds a machine to the map, crafting it first from inputs that are already held."""
    return only_if(due, place(state, kind), Rule(True, crafting(kind + MACHINE_ITEM_OFFSET)))


def deposit(state: EnvState, item: ArrayLike, machines: Array) -> Rule:
    return Rule(state.held[item] > 0, depositing(item), machines)


def withdraw(state: EnvState, machines: Array) -> Rule:
    """Empties these machines, waiting at one whose recipe still runs."""
    ready = in_front(state).outlet.filled
    return Rule(machines.any(), jnp.where(ready, int(Action.WITHDRAW), int(Action.NOOP)), machines)


def pick_up(machines: Array) -> Rule:
    return Rule(machines.any(), Action.PICKUP, machines)


def rotate(machines: Array, direction: Array) -> Rule:
    action = direction.astype(jnp.int32) + (Action.ROTATE_LEFT - Direction.LEFT)
    return Rule(machines.any(), action, machines)


def fit_for(tiles: Tiles, machine: ArrayLike, items: tuple[ArrayLike, ...]) -> Array:
    """The idle machines of a kind whose input slots hold nothing but these items."""
    fit = (tiles.machine == u16(machine)) & (tiles.out.item == 0)
    for slot in (tiles.in0, tiles.in1):
        fit &= sum((slot.item == u16(item) for item in items), start=~slot.filled)
    return fit


def fullest(tiles: Tiles, machines: Array) -> Array:
    """Those of the machines with most in their input slots, so that a started load is finished."""
    load = jnp.where(machines, tiles.in0.count + tiles.in1.count, 0)
    return machines & (load == load.max())


def next_input(state: EnvState, items: tuple[ArrayLike, ...], first_count: ArrayLike) -> Array:
    """Which input to feed the machine in front, so that none is lost as surplus."""
    return jnp.where(loaded(in_front(state), items[0]) < first_count, items[0], items[-1])
