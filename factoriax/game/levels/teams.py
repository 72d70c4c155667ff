"""Cooperative levels: two players can solve each, and one cannot."""

import functools

import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.game.engine.achievements import (
    Achievement,
    any_assembler_has_output,
    count_total_items,
    holds_item,
)
from factoriax.game.engine.constants import (
    NUM_ITEMS,
    Action,
    BlockType,
    Direction,
    ItemType,
    Machine,
    action_family,
)
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.queries import distance_to, items_in, sum_over
from factoriax.game.engine.recipes import Recipe
from factoriax.game.engine.state import EnvState
from factoriax.game.levels.goals import at_least, holding, mining, reaching
from factoriax.game.levels.layouts import Layout, starts_with
from factoriax.game.levels.level import Level
from factoriax.game.levels.potentials import closeness, until_goal

IRON, COPPER, COAL = ItemType.IRON_ORE, ItemType.COPPER_ORE, ItemType.COAL
PACK = ItemType.TIER1_SCIENCE_PACK
QUOTA, FUEL, PACKS = 20, 8, 3
_RIVER = 3  # its column
_WALK = 0.2  # the share of a potential that pays for being at the right place


def _pair(layout: Layout, areas: tuple[Array, Array], *carried: ItemType) -> EnvState:
    """With a player on a free tile of each area. Each may carry 30 of one item."""
    places = []
    for area in areas:
        places.append(layout.choose(layout.free & area))
        layout.put(layout.area(*places[-1]))
    inventory = np.zeros((2, NUM_ITEMS), np.int32)
    inventory[range(len(carried)), list(carried)] = 30
    return layout.state(
        places[0],
        player_position=jnp.array(places),
        player_direction=np.full(2, Direction.DOWN, np.int32),
        inventory=inventory,
    )


def _progress(state: EnvState, share: Array, targets: Array) -> Array:
    return (1 - _WALK) * share + _WALK * closeness(state, targets)


@starts_with(IRON, COPPER)
def _two_seams(key: Array) -> EnvState:
    layout = Layout(key, 6, 6)
    for block in (BlockType.IRON, BlockType.COPPER):  # each runs out at its quota
        layout.put(layout.spot(), block=block, ore=QUOTA)
    return _pair(layout, (layout.free, layout.free))


def _quotas(state: EnvState) -> Array:
    return state.items_mined[IRON] + state.items_mined[COPPER]


def own_seam(state: EnvState) -> Array:
    """The ore that makes for the shorter walk of this player and the next together."""
    iron, copper = (state.tiles.ore_item == int(ore) for ore in (IRON, COPPER))
    following = (state.selected_player + 1) % len(state.player_positions)
    own, other = (
        distance_to(one, iron) - distance_to(one, copper)
        for one in (state, state.replace(selected_player=following))
    )
    takes_iron = (own < other) | (own == other) & (state.selected_player == 0)
    return jnp.where(iron.any() & (takes_iron | ~copper.any()), iron, copper)


@until_goal
def _mining_progress(state: EnvState, params: EnvParams) -> Array:
    return _progress(state, _quotas(state) / (2 * QUOTA), own_seam(state))


TEAM_MINING = Level(
    name="team_mining",
    summary="Two players: mine 20 iron ore and 20 copper ore in 36 steps.",
    generate=_two_seams,
    params=EnvParams.create([], 36, 0, keep_surplus=True),
    goal=at_least(_quotas, 2 * QUOTA),
    score=_quotas,
    achievements=(
        mining("mine_iron", IRON),
        mining("mine_copper", COPPER),
        mining("all_iron", IRON, QUOTA),
        mining("all_copper", COPPER, QUOTA),
    ),
    potential=_mining_progress,
    radius=5,
    players=2,
)


@starts_with(COAL, ItemType.PALLET, ItemType.FURNACE)
def _two_banks(key: Array) -> EnvState:
    layout = Layout(key, 7, 4)
    across = jnp.asarray(layout.x - _RIVER)
    layout.put(layout.spot(within=across == 0), machine=Machine.PALLET, direction=Direction.DOWN)
    layout.put(layout.free & (across == 0), block=BlockType.WATER)
    layout.put(layout.spot(within=across < -1), block=BlockType.COAL, ore=FUEL)
    layout.put(layout.spot(within=across == 3), machine=Machine.FURNACE, direction=Direction.DOWN)
    return _pair(layout, (across < 0, across > 0))


def _fuel(state: EnvState) -> Array:
    return sum_over(state, Machine.FURNACE, lambda tiles: tiles.in0.count)


def _in_pallet(state: EnvState) -> Array:
    return items_in(state, Machine.PALLET)


def on_furnace_bank(state: EnvState) -> Array:
    """For each player."""
    return state.player_positions[:, 0] > _RIVER


def relay_target(state: EnvState) -> Array:
    """The coal and then the pallet; or on the other bank, the pallet and then the furnace."""
    tiles, receives = state.tiles, state.of_player(on_furnace_bank(state))
    all_across = (state.held[COAL] > 0) & (state.held[COAL] + _fuel(state) >= FUEL)
    own = jnp.where(receives, tiles.holds(Machine.FURNACE) & all_across, tiles.is_ore)
    return jnp.where(own.any(), own, tiles.holds(Machine.PALLET))


@until_goal
def _relay_progress(state: EnvState, params: EnvParams) -> Array:
    """Each lump goes through four hands. A walk that is done counts as a stage of its own."""
    coal, far = state.player_inventory[:, COAL], on_furnace_bank(state)
    across = jnp.where(far, coal, 0).sum() + _fuel(state)
    stages = state.items_mined[COAL] + _in_pallet(state) + 2 * across + _fuel(state)
    walked = jnp.where(state.of_player(far), across, state.items_mined[COAL]) >= FUEL
    walks = walked + closeness(state, relay_target(state))
    return (1 - 2 * _WALK) * stages / (4 * FUEL) + _WALK * walks


TEAM_RELAY = Level(
    name="team_relay",
    summary="Two players: pass 8 coal over the river, through a pallet, and into the furnace.",
    generate=_two_banks,
    params=EnvParams.create([], 80, 2, keep_surplus=True, blocked_actions=[Action.PICKUP]),
    goal=at_least(_fuel, FUEL),
    score=_fuel,
    achievements=(
        mining("mine_coal", COAL),
        reaching("hand_over", _in_pallet, 1, "Put coal in the pallet."),
        reaching("first_fuel", _fuel, 1, "Take coal from the pallet to the furnace."),
        reaching("all_fuel", _fuel, FUEL, "Have 8 coal in the furnace."),
    ),
    potential=_relay_progress,
    observation="x_ray_local",
    radius=6,
    players=2,
)


@starts_with(IRON, COPPER, ItemType.ASSEMBLER)
def _one_assembler(key: Array) -> EnvState:
    layout = Layout(key, 6, 6)
    layout.put(layout.spot(), machine=Machine.ASSEMBLER, direction=Direction.DOWN)
    return _pair(layout, (layout.free, layout.free), IRON, COPPER)


def _packs(state: EnvState) -> Array:
    return count_total_items(state, PACK)


def fed_to_assembler(state: EnvState) -> Array:
    """Of the ores that the selected player's hands began with 30 of, how many have left them."""
    return 30 - jnp.minimum(state.held[IRON] + state.held[COPPER], 30)


@until_goal
def _assembly_progress(state: EnvState, params: EnvParams) -> Array:
    """Ore to spare counts too, since the assembler keeps it."""
    fed = jnp.minimum(fed_to_assembler(state), 2 * PACKS)
    share = (fed + 2 * jnp.minimum(_packs(state), PACKS)) / (4 * PACKS)
    return _progress(state, share, state.tiles.holds(Machine.ASSEMBLER))


TEAM_ASSEMBLY = Level(
    name="team_assembly",
    summary="Two players: each feeds an assembler the ore that it carries. Take out 3 packs.",
    generate=_one_assembler,
    params=EnvParams.create(
        [Recipe(PACK, {"iron_ore": 1, "copper_ore": 1}, ticks=4)],
        max_timesteps=60,
        max_machines=1,
        keep_surplus=True,
        blocked_actions=[Action.PICKUP, *action_family("CRAFT_")],
    ),
    goal=functools.partial(holds_item, item=PACK, count=PACKS),
    score=_packs,
    achievements=(
        Achievement("first_assembly", any_assembler_has_output, hint="Each deposits its ore."),
        *(holding(f"hold_{n}_packs", PACK, n) for n in (1, PACKS)),
    ),
    potential=_assembly_progress,
    observation="x_ray_local",
    radius=5,
    players=2,
)

TEAMS = (TEAM_MINING, TEAM_RELAY, TEAM_ASSEMBLY)
