"""Mission levels: small, drawn anew each episode, and ended by success or by a wrong choice."""

import functools
import itertools
from collections.abc import Iterable, Mapping

import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.game.engine.achievements import Achievement
from factoriax.game.engine.constants import (
    MAX_MISSION_LENGTH,
    Action,
    BlockType,
    Direction,
    ItemType,
    Machine,
)
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.queries import distance_to
from factoriax.game.engine.rewards import missions
from factoriax.game.engine.state import EnvState
from factoriax.game.levels.layouts import Generator, Layout, starts_with
from factoriax.game.levels.level import Level
from factoriax.game.levels.potentials import closeness, share_done, until_goal

_SIDE = 5
# An observation shows a machine or a block as its number, so these are numbered far apart.
_KINDS = (Machine.PALLET, Machine.ARM, Machine.SCIENCE_LAB)
_CUES = (BlockType.COAL, BlockType.LIMESTONE)
_CORRIDOR = 7


def _room(key: Array, targets: int, carried: Mapping[ItemType, int] | None) -> EnvState:
    """One machine of each kind, standing apart, and a mission that names some of them."""
    layout = Layout(key, _SIDE, _SIDE)
    for kind in _KINDS:
        layout.put(layout.spot_apart(), machine=kind, direction=Direction.DOWN)
    orders = np.array(list(itertools.permutations(_KINDS, targets)))
    orders = np.pad(orders, ((0, 0), (0, MAX_MISSION_LENGTH - targets)))
    mission = jnp.asarray(orders)[layout.integer(len(orders))]
    return layout.state(layout.choose(layout.free), carried, mission=mission)


def _rooms(targets: int, carried: Mapping[ItemType, int] | None = None) -> Generator:
    declare = starts_with(*(ItemType[kind.name] for kind in _KINDS), *(carried or ()))
    return declare(functools.partial(_room, targets=targets, carried=carried))


@starts_with(ItemType.COAL, ItemType.LIMESTONE)
def _corridor(key: Array) -> EnvState:
    """The player starts on the cue. Each branch ends in one of the two ores, on either side."""
    layout = Layout(key, _CORRIDOR, 3)
    ores, upper = jnp.array(_CUES), layout.integer(2)
    layout.put(layout.y != 1, block=BlockType.WATER)
    layout.put(layout.area(0, 1), block=ores[layout.integer(2)], ore=1)
    layout.put(layout.area(_CORRIDOR - 1, 0), block=ores[upper], ore=1)
    layout.put(layout.area(_CORRIDOR - 1, 2), block=ores[1 - upper], ore=1)
    return layout.state((0, 1))


def _params(steps: int, blocked: Iterable[Action] = (), show_clock: bool = True) -> EnvParams:
    return EnvParams.create(
        "skills", steps, _SIDE**2, True, blocked_actions=blocked, show_clock=show_clock
    )


@until_goal
def _towards_target(state: EnvState, params: EnvParams) -> Array:
    return closeness(state, missions.target_tiles(state))


@until_goal
def _towards_each_target(state: EnvState, params: EnvParams) -> Array:
    taken = missions.first_target_taken(state)
    targets = jnp.where(taken, missions.target_tiles(state, 1), missions.target_tiles(state))
    return share_done(taken, 1, closeness(state, targets))


@until_goal
def _carrying_to_target(state: EnvState, params: EnvParams) -> Array:
    around = missions.around_target(state) & state.tiles.holds(Machine.NONE)
    return closeness(state, around) * (state.held[ItemType.MINER] > 0)


@until_goal
def _along_corridor(state: EnvState, params: EnvParams) -> Array:
    return state.position[0] / (_CORRIDOR - 1)


def _beside_target(state: EnvState) -> Array:
    return distance_to(state, missions.target_tiles(state)) == 1


def _at_fork(state: EnvState) -> Array:
    return state.position[0] == _CORRIDOR - 1


def _placed(state: EnvState) -> Array:
    return state.placed > 0


def _done_or_placed(state: EnvState) -> Array:
    return missions.said_done(state) | _placed(state)


def _done_or_picked_up(state: EnvState) -> Array:
    return missions.said_done(state) | (state.picked_up > 0)


def _done_or_past_first_target(state: EnvState) -> Array:
    return missions.said_done(state) | ((state.picked_up > 0) & ~missions.target_fetched(state))


_REACH_TARGET = Achievement(
    "reach_target",
    _beside_target,
    hint="Stand beside the machine that the mission names.",
)

GO_TO_MACHINE = Level(
    name="go_to_machine",
    summary='Say "done" beside the target, among three machines.',
    generate=_rooms(targets=1),
    params=_params(50, blocked=[Action.PICKUP]),
    goal=missions.done_at_target,
    ends=missions.said_done,
    achievements=(
        _REACH_TARGET,
        Achievement("done_at_target", missions.done_at_target, hint='Say "done" (REPAIR) there.'),
    ),
    sparse="on_target_done",
    potential=_towards_target,
    radius=_SIDE - 1,
    mission_length=1,
)

FETCH_MACHINE = Level(
    name="fetch_machine",
    summary="Pick up the target, and no other machine.",
    generate=_rooms(targets=1),
    params=_params(50),
    goal=missions.target_fetched,
    ends=_done_or_picked_up,
    achievements=(
        _REACH_TARGET,
        Achievement("fetch_target", missions.target_fetched, hint="Face it and pick it up."),
    ),
    sparse="on_target_fetched",
    potential=_towards_target,
    radius=_SIDE - 1,
    mission_length=1,
)

PUT_NEAR = Level(
    name="put_near",
    summary="Place the carried miner next to the target.",
    generate=_rooms(targets=1, carried={ItemType.MINER: 1}),
    params=_params(50, blocked=[Action.PICKUP, Action.DEPOSIT_MINER]),
    goal=missions.put_near_target,
    ends=_done_or_placed,
    achievements=(
        Achievement("place_miner", _placed, hint="Place the miner."),
        Achievement(
            "put_near_target",
            missions.put_near_target,
            hint="Choose one of the eight tiles around the machine that the mission names.",
        ),
    ),
    sparse="on_put_near_success",
    potential=_carrying_to_target,
    radius=_SIDE - 1,
    mission_length=1,
)

ORDERED_PICKUP = Level(
    name="ordered_pickup",
    summary="Pick up two of three machines in the given order.",
    generate=_rooms(targets=2),
    params=_params(80),
    goal=missions.fetched_in_order,
    ends=_done_or_past_first_target,
    achievements=(
        _REACH_TARGET,
        Achievement("fetch_first", missions.target_fetched, hint="Pick up the first target."),
        Achievement("fetch_second", missions.fetched_in_order, hint="Then pick up the second."),
    ),
    sparse="on_ordered_pickups_success",
    potential=_towards_each_target,
    radius=_SIDE - 1,
    mission_length=2,
)

MEMORY_CORRIDOR = Level(
    name="memory_corridor",
    summary="See an ore, lose sight of it, and take the branch that ends in the same ore.",
    generate=_corridor,
    params=_params(30, blocked=[a for a in Action if a > Action.RIGHT], show_clock=False),
    goal=missions.at_matching_end,
    ends=missions.at_corridor_end,
    achievements=(
        Achievement(
            "reach_fork",
            _at_fork,
            hint="Note the ore that you start on, and walk to the fork.",
        ),
        Achievement("match_cue", missions.at_matching_end, hint="Step onto the same ore."),
    ),
    sparse="on_memory_success",
    potential=_along_corridor,
    radius=1,
    mission_length=0,
)

MISSIONS = (GO_TO_MACHINE, FETCH_MACHINE, PUT_NEAR, ORDERED_PICKUP, MEMORY_CORRIDOR)
