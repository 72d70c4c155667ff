"""Moves that take several ticks: walking to a kind of tile, waiting, and repeating an action.

A *move* is one of the game's 87 actions, a walk or the wait. It goes on for as long as it can.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from factoriax.game.engine.batching import anywhere, unless_idle
from factoriax.game.engine.constants import (
    MACHINES,
    MINEABLE_BLOCKS,
    NUM_ACTIONS,
    Action,
    action_family,
)
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.players.paths import approach
from factoriax.game.engine.queries import loose_ends, room_to_build
from factoriax.game.engine.rules import action_mask
from factoriax.game.engine.slots import folded
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.tiles import Tiles

# Each walk ends facing the nearest tile of its kind. Ore counts only with no machine on it.
TO_ORE = {block: NUM_ACTIONS + i for i, block in enumerate(MINEABLE_BLOCKS)}
TO_MACHINE = {kind: NUM_ACTIONS + len(TO_ORE) + i for i, kind in enumerate(MACHINES)}
TO_ROOM = NUM_ACTIONS + len(TO_ORE) + len(TO_MACHINE)
TO_LOOSE_END = TO_ROOM + 1
WALKS = range(NUM_ACTIONS, TO_LOOSE_END + 1)
WAIT = WALKS.stop  # while the machine ahead runs a recipe
NUM_MOVES = WAIT + 1
MOVE_NAMES = (
    *(action.name for action in Action),
    *(f"GO_TO_{kind.name}" for kind in (*TO_ORE, *TO_MACHINE)),
    *("GO_TO_ROOM", "GO_TO_LOOSE_END", "WAIT"),
)
# The actions that do as much the second time as the first.
REPEATABLE = (Action.NOOP, Action.MINE, *action_family("CRAFT_"), *action_family("DEPOSIT_"))


def _destinations(tiles: Tiles) -> Array:
    """For each tile, a bit for every walk that may end at it."""
    block, machine, direction = (
        plane.reshape(tiles.height, tiles.width)
        for plane in (tiles.block, tiles.machine, tiles.direction)
    )
    own = jnp.zeros(block.shape, jnp.uint32)
    for plane, walks in ((block, TO_ORE), (machine, TO_MACHINE)):
        for kind, walk in walks.items():
            own = jnp.where(plane == int(kind), _bit(walk), own)
    own = jnp.where(room_to_build(block, machine), _bit(TO_ROOM), own)
    return (own | jnp.where(loose_ends(machine, direction), _bit(TO_LOOSE_END), 0)).ravel()


def _bit(walk: int) -> np.uint32:
    return np.uint32(1 << walk - WALKS.start)


def _ahead(state: EnvState, plane: Array) -> Array:
    index, on_map = state.tiles.locate(*state.ahead())
    return jnp.where(on_map, plane[index], 0)


def move_mask(state: EnvState, actions: Array) -> Array:
    """The action mask, then each walk that has somewhere else to go, and the wait."""
    ends = _destinations(state.tiles)
    wanted = lax.reduce_or(folded(jnp.bitwise_or, ends), (0,)) & ~_ahead(state, ends)
    walks = wanted >> np.arange(len(WALKS), dtype=np.uint32) & 1 > 0
    return jnp.concatenate([actions, walks, _ahead(state, state.tiles.countdown)[None] > 0])


def next_action(
    state: EnvState, params: EnvParams, move: Array, offer_done: bool
) -> tuple[Array, Array]:
    """The move's action on this tick, and whether it goes on. A walk picks nothing up."""
    walking = (move >= WALKS.start) & (move < WALKS.stop)

    def walk() -> Array:
        bit = jnp.where(walking, jnp.uint32(1) << (move - WALKS.start).astype(jnp.uint32), 0)
        ends = _destinations(state.tiles) & bit
        going = walking & (_ahead(state, ends) == 0)
        # One that is not walking is sent nowhere, which ends its search for a path at once.
        return jnp.where(going, approach(state, (ends > 0) & going), 0)

    stride = unless_idle(anywhere(walking), walk)
    action = jnp.where(move < NUM_ACTIONS, move, stride)
    going_on = jnp.where(walking, (stride != Action.NOOP) & (stride != Action.PICKUP), True)
    going_on &= (move != WAIT) | (_ahead(state, state.tiles.countdown) > 0)
    return action, going_on & action_mask(state, params, offer_done)[action]
