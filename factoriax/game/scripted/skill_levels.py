"""Plans for the skill levels. Where the score can pass the goal, they play on."""

from collections.abc import Iterator

import jax.numpy as jnp

from factoriax.game.engine.constants import ItemType, Machine, opposite
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState
from factoriax.game.scripted import ground, skills, supply
from factoriax.game.scripted.plans import Rule, only_if

# About as many as the time limit allows with one trip to each place.
_PALLET_LOAD = 140
_MINERS = 26


def fill_pallet(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    ore = ItemType.IRON_ORE
    yield skills.mine(state, state.held[ore] + state.tiles.buffer.total() < _PALLET_LOAD, ore)
    yield from deposit_into_pallets(state, params)


def craft_pallets(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    yield from skills.craft(state, skills.recipe_for(params, ItemType.PALLET))


def craft_miners(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    yield from supply.by_hand(state, params.recipes, {ItemType.MINER: _MINERS})


def deploy_miner(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    tiles = state.tiles
    # A miner that faces a machine is emptied into it, and none stands where the player does.
    drained = tiles.holds(Machine.MINER) & tiles.is_ore & ~tiles.buffer.filled
    yield skills.rotate(drained, opposite(state.of_player(state.player_directions)))
    yield skills.deploy(state, tiles.is_ore)


def place_and_fuel(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    furnaces, coal = state.tiles.holds(Machine.FURNACE), ItemType.COAL
    yield from deploy_miner(state, params)
    yield from only_if(
        ~jnp.any(furnaces & state.tiles.in0.filled),
        skills.deposit(state, coal, furnaces),
        skills.mine(state, True, coal),
    )


def mining_factory(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    """One miner, emptied by hand, and moved on when its tile runs out."""
    tiles = state.tiles
    miners = tiles.holds(Machine.MINER)
    yield skills.pick_up(miners & ~tiles.is_ore)
    yield skills.withdraw(state, miners)
    yield skills.deploy(state, tiles.is_ore)
    yield from supply.by_hand(state, params.recipes, {ItemType.MINER: 1})


def withdraw_ore(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    yield skills.withdraw(state, state.tiles.buffer.filled)


def deposit_into_pallets(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    yield skills.deposit(state, ItemType.IRON_ORE, state.tiles.holds(Machine.PALLET))


def pickup_machines(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    yield skills.pick_up(~state.tiles.holds(Machine.NONE))


def belt_line(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    tiles = state.tiles
    line = ~tiles.holds(Machine.NONE)
    gap = ground.bare(tiles) & jnp.roll(line, 1) & jnp.roll(line, -1)
    way = jnp.where(tiles.holds(Machine.MINER), tiles.direction, 0).max()
    yield skills.place(state, Machine.CONVEYOR_BELT, gap)
    yield skills.rotate(tiles.holds(Machine.CONVEYOR_BELT) & ~tiles.faces(way), way)


def assembler_production(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    """Loads the next lot while the last one runs."""
    recipe, tiles = skills.recipe_for(params, ItemType.TIER1_SCIENCE_PACK), state.tiles
    assemblers = tiles.holds(Machine.ASSEMBLER)
    yield skills.withdraw(state, assemblers & tiles.out.filled)
    for ore, _ in recipe.inputs:
        lacking = skills.loaded(skills.in_front(state), ore) == 0
        yield from only_if(lacking, skills.deposit(state, ore, assemblers))
