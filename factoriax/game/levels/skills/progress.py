"""What the skill levels count, and their potentials."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.game.engine.achievements import count_machines, count_total_items, total_machines
from factoriax.game.engine.constants import MACHINE_ITEM_OFFSET, Direction, ItemType, Machine
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.queries import sum_over
from factoriax.game.engine.rewards import on_goal_reached
from factoriax.game.engine.state import EnvState
from factoriax.game.levels.potentials import (
    closeness,
    share_done,
    total_work,
    until_goal,
    work_left,
)
from factoriax.game.levels.skills.maps import LINE_LENGTH


def _miners_on_ore(state: EnvState) -> Array:
    return state.tiles.holds(Machine.MINER) & state.tiles.is_ore


def _free_ore(state: EnvState) -> Array:
    return state.tiles.holds(Machine.NONE) & state.tiles.is_ore


def _producing(state: EnvState) -> Array:
    return _miners_on_ore(state) & state.tiles.buffer.filled


def in_pallets(state: EnvState) -> Array:
    return state.tiles.buffer.where(state.tiles.holds(Machine.PALLET)).total()


def miners_on_ore(state: EnvState) -> Array:
    return _miners_on_ore(state).sum()


def producing_on_ore(state: EnvState) -> Array:
    return _producing(state).sum()


def furnace_fuelled(state: EnvState) -> Array:
    tiles = state.tiles
    coal = tiles.in0.has(ItemType.COAL, 1) | tiles.in1.has(ItemType.COAL, 1)
    return jnp.any(tiles.holds(Machine.FURNACE) & coal)


def placed_and_fuelled(state: EnvState) -> Array:
    """Out of 4: three miners and the furnace."""
    return jnp.minimum(miners_on_ore(state), 3) + furnace_fuelled(state)


def dug(state: EnvState) -> Array:
    return state.dug_by_miners


def cleared(left: int, state: EnvState) -> Array:
    return total_machines(state) <= left


def picked_up(state: EnvState) -> Array:
    """Out of the five pallets of `pickup_machines`."""
    return 5 - total_machines(state)


def assembler_fed(state: EnvState) -> Array:
    return sum_over(state, Machine.ASSEMBLER, lambda tiles: tiles.in0.filled) > 0


def _line(state: EnvState) -> tuple[Array, Array]:
    """The machine that belongs on each tile of `belt_line`, and the way that the line runs."""
    tiles = state.tiles
    iron = jnp.argmax(tiles.is_ore)
    rightwards = iron % tiles.width < tiles.width // 2
    along = (np.arange(tiles.height * tiles.width) - iron) * jnp.where(rightwards, 1, -1)
    plan = jnp.where((along > 0) & (along < LINE_LENGTH), Machine.CONVEYOR_BELT, Machine.NONE)
    plan = jnp.where(along == 0, Machine.MINER, plan)
    plan = jnp.where(along == LINE_LENGTH, Machine.PALLET, plan)
    return plan, jnp.where(rightwards, Direction.RIGHT, Direction.LEFT)


def _faults(state: EnvState) -> tuple[Array, Array]:
    """The tiles of the line that lack their machine, and those that lack it or its direction."""
    plan, way = _line(state)
    absent = (plan > 0) & (state.tiles.machine != plan)
    return absent, absent | ((plan > 0) & (plan != Machine.PALLET) & ~state.tiles.faces(way))


def gap_filled(state: EnvState) -> Array:
    return ~_faults(state)[0].any()


def line_whole(state: EnvState) -> Array:
    return ~_faults(state)[1].any()


def delivered(state: EnvState) -> Array:
    """The items in a pallet at the end of the line."""
    tiles = state.tiles
    return tiles.buffer.where(
        (_line(state)[0] == Machine.PALLET) & tiles.holds(Machine.PALLET)
    ).total()


def _filling(state: EnvState, goal: int) -> Array:
    """Ore in hand is one sub-step and an item in a pallet two. Mining comes first."""
    tiles = state.tiles
    stored = jnp.minimum(in_pallets(state), goal)
    carried = jnp.minimum(count_total_items(state, ItemType.IRON_ORE), goal - stored)
    targets = jnp.where(stored + carried < goal, tiles.is_ore, tiles.holds(Machine.PALLET))
    standing = count_machines(state, Machine.PALLET) > 0
    return share_done(2 * stored + carried + standing, 2 * goal + 1, closeness(state, targets))


def _deploying(state: EnvState, working: Array, goal: int) -> tuple[Array, Array]:
    """Sub-steps out of `2 * goal`, and the tiles to go to. A misplaced miner counts for none."""
    placed = jnp.minimum(working.sum(), goal)
    carried = jnp.minimum(count_total_items(state, ItemType.MINER), goal - placed)
    misplaced = state.tiles.holds(Machine.MINER) & ~working
    return 2 * placed + carried, jnp.where(placed + carried < goal, misplaced, _free_ore(state))


@until_goal
def fill_pallet(state: EnvState, params: EnvParams) -> Array:
    return _filling(state, 64)


@until_goal
def deposit_into_pallets(state: EnvState, params: EnvParams) -> Array:
    pallets = state.tiles.holds(Machine.PALLET)
    return share_done(in_pallets(state) + pallets.any(), 61, closeness(state, pallets))


@until_goal
def deploy_miner(state: EnvState, params: EnvParams) -> Array:
    done, targets = _deploying(state, _producing(state), 5)
    return share_done(done, 10, closeness(state, targets))


@until_goal
def place_and_fuel(state: EnvState, params: EnvParams) -> Array:
    furnaces = state.tiles.holds(Machine.FURNACE)
    deployed, for_miners = _deploying(state, _miners_on_ore(state), 3)
    has_coal = count_total_items(state, ItemType.COAL) > 0
    fuel = jnp.where(furnace_fuelled(state), 2, has_coal)
    for_fuel = jnp.where(has_coal, furnaces, state.tiles.is_ore)
    targets = jnp.where(deployed < 6, for_miners, for_fuel)
    return share_done(deployed + fuel + furnaces.any(), 9, closeness(state, targets))


def digging(prev_state: EnvState, new_state: EnvState, params: EnvParams) -> Array:
    """1 for the goal, and 1 spread over its 300 ore: too far off for a potential alone to teach."""
    before, after = (jnp.minimum(state.dug_by_miners, 300) for state in (prev_state, new_state))
    return on_goal_reached(prev_state, new_state, params) + (after - before) / 300


@until_goal
def mining_factory(state: EnvState, params: EnvParams) -> Array:
    """One miner is enough: make it, then keep it on ore and emptied."""
    miners, working = state.tiles.holds(Machine.MINER), _miners_on_ore(state)
    carried = count_total_items(state, ItemType.MINER) > 0
    left, for_crafting = work_left(state, params, {ItemType.MINER: 1 - miners.any()})
    crafting = total_work(params, {ItemType.MINER: 1})
    targets = jnp.where(miners.any(), miners, for_crafting)
    targets = jnp.where(working.any(), working, jnp.where(carried, _free_ore(state), targets))
    # A miner's full dig is one sub-step. Crafting counts threefold: nothing else can come first.
    done = 3 * (crafting - left) + (working.any() | carried) + state.dug_by_miners / 3
    return share_done(done, 3 * crafting + 101, closeness(state, targets))


@until_goal
def withdraw_ore(state: EnvState, params: EnvParams) -> Array:
    loaded = state.tiles.buffer.filled
    return share_done(3 - loaded.sum(), 3, closeness(state, loaded))


@until_goal
def pickup_machines(state: EnvState, params: EnvParams) -> Array:
    machines = ~state.tiles.holds(Machine.NONE)
    return share_done(picked_up(state), 5, closeness(state, machines))


@until_goal
def belt_line(state: EnvState, params: EnvParams) -> Array:
    """Each piece of the line must be in hand, then in place, then turned the right way."""
    (plan, _), (absent, faulty) = _line(state), _faults(state)
    mislaid = sum(
        jnp.maximum((absent & (plan == kind)).sum() - state.held[kind + MACHINE_ITEM_OFFSET], 0)
        for kind in (Machine.MINER, Machine.CONVEYOR_BELT, Machine.PALLET)
    )
    near = jnp.where(faulty.any(), closeness(state, faulty), 1)
    # Mislaying a piece costs little, or the agent gives up placing before it finds the gap.
    left = 0.1 * mislaid + absent.sum() + faulty.sum() + 0.9 * (1 - near)
    # The line starts nearly whole, so the last sub-steps get most of the range.
    return 0.8 * 0.75**left + 0.2 * jnp.minimum(delivered(state), 20) / 20
