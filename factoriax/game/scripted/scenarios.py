"""Plans for Mining, ScienceTiers and Rocket."""

from collections.abc import Iterator

import jax.numpy as jnp

from factoriax.game.engine.constants import SCIENCE_PACKS, Action, ItemType, Machine
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState
from factoriax.game.scripted import skills, supply
from factoriax.game.scripted.plans import Rule, only_if

# Of each tier: about as many as can be mined, crafted and fed by hand within the time limit.
_PACKS = (1, 1, 560)
# What stands on Rocket's map at the end, with the furnace and the assembler of the start.
_FACTORY = {
    Machine.MINER: 3,
    Machine.PALLET: 1,
    Machine.CONVEYOR_BELT: 5,
    Machine.ARM: 1,
    Machine.FURNACE: 2,
    Machine.ASSEMBLER: 2,
    Machine.ROCKET: 1,
}


def mining(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    yield Rule(True, Action.MINE, state.tiles.is_ore)


def science_tiers(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    left = jnp.maximum(jnp.array(_PACKS) - state.science_consumed, 0)
    yield from supply.by_hand(state, params.recipes, dict(zip(SCIENCE_PACKS, left, strict=True)))
    for pack in SCIENCE_PACKS:
        yield skills.deposit(state, pack, state.tiles.holds(Machine.SCIENCE_LAB))


def rocket(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    tiles = state.tiles
    left = {kind: count - state.machine_counts[kind] for kind, count in _FACTORY.items()}
    order = {ItemType[kind.name]: count for kind, count in left.items()}
    yield from supply.by_machine(state, params.recipes, order)
    yield skills.deploy(state, tiles.is_ore)
    for kind in _FACTORY:
        yield from only_if(left[kind] > 0, skills.place(state, kind))
    # Belts are made in tens, so there is one to spare for the pallet.
    empty = tiles.holds(Machine.PALLET) & ~tiles.buffer.filled
    yield skills.deposit(state, ItemType.CONVEYOR_BELT, empty)
