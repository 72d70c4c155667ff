"""The rewards of the mission levels, whose targets are the kinds of machine in `state.mission`."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.game.engine.constants import Action
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.slots import u16
from factoriax.game.engine.state import EnvState


def target_tiles(state: EnvState, index: int = 0) -> Array:
    """The tiles that hold one of the mission's targets; none on a level without a mission."""
    return (state.tiles.machine == u16(state.mission[index])) & (state.mission[index] > 0)


def _offsets(state: EnvState, position: Array) -> tuple[Array, Array]:
    """How many columns and rows each tile is from a position."""
    tiles = state.tiles
    rows, columns = np.divmod(np.arange(tiles.height * tiles.width), tiles.width)
    return jnp.abs(columns - position[0]), jnp.abs(rows - position[1])


def said_done(state: EnvState) -> Array:
    return state.last_action == Action.REPAIR


def done_at_target(state: EnvState, facing: bool = False) -> Array:
    across, down = _offsets(state, state.ahead() if facing else state.position)
    return said_done(state) & jnp.any(target_tiles(state) & (across + down == (0 if facing else 1)))


def target_fetched(state: EnvState) -> Array:
    return (state.picked_up > 0) & (state.picked_up == state.mission[0])


def around_target(state: EnvState) -> Array:
    """The eight tiles around the first target."""
    targets = target_tiles(state)
    y, x = jnp.divmod(jnp.argmax(targets), state.tiles.width)
    return targets.any() & (jnp.maximum(*_offsets(state, jnp.stack([x, y]))) == 1)


def put_near_target(state: EnvState) -> Array:
    touching = jnp.maximum(*_offsets(state, state.ahead())) == 1
    return (state.placed > 0) & jnp.any(target_tiles(state) & touching)


def first_target_taken(state: EnvState) -> Array:
    return state.machine_counts[state.mission[0]] == 0


def fetched_in_order(state: EnvState) -> Array:
    second = (state.picked_up > 0) & (state.picked_up == state.mission[1])
    return second & first_target_taken(state)


def at_corridor_end(state: EnvState) -> Array:
    """Whether the player stands on ore in the last column."""
    return (state.position[0] == state.tiles.width - 1) & state.tiles.at(*state.position).is_ore


def at_matching_end(state: EnvState) -> Array:
    """Whether that ore is the cue, which lies in the middle of the first column."""
    cue = state.map[state.tiles.height // 2, 0]
    return at_corridor_end(state) & (state.tiles.at(*state.position).block == cue)


def on_target_done(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, facing: bool = False
) -> Array:
    """Pay 1 for saying "done" beside the target; with `facing`, only while facing it.

    The action `REPAIR` says "done". The target is the first kind of machine in `state.mission`.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.
        facing: Whether the target must be on the tile ahead, and not on any of the four beside the
            player.

    Returns:
        `float32[]`: 1 or 0.
    """
    return done_at_target(new_state, facing).astype(jnp.float32)


def on_target_fetched(prev_state: EnvState, new_state: EnvState, params: EnvParams) -> Array:
    """Pay 1 for picking up the target.

    The target is the first kind of machine in `state.mission`.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.

    Returns:
        `float32[]`: 1 or 0.
    """
    return target_fetched(new_state).astype(jnp.float32)


def on_put_near_success(prev_state: EnvState, new_state: EnvState, params: EnvParams) -> Array:
    """Pay 1 for placing the carried machine on one of the eight tiles around the target.

    The target is the first kind of machine in `state.mission`.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.

    Returns:
        `float32[]`: 1 or 0.
    """
    return put_near_target(new_state).astype(jnp.float32)


def on_ordered_pickups_success(
    prev_state: EnvState, new_state: EnvState, params: EnvParams
) -> Array:
    """Pay 1 for picking up the second target after the first.

    The targets are the kinds of machine in `state.mission`.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.

    Returns:
        `float32[]`: 1 if the second was picked up while the first is off the map, and otherwise 0.
    """
    return fetched_in_order(new_state).astype(jnp.float32)


def on_memory_success(prev_state: EnvState, new_state: EnvState, params: EnvParams) -> Array:
    """Pay 1 for reaching the end of the corridor that matches the cue.

    The cue is the ore in the middle of the map's first column, and each end is a tile of ore in its
    last.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.

    Returns:
        `float32[]`: 1 on the step of arrival, and otherwise 0.
    """
    return (at_matching_end(new_state) & ~at_matching_end(prev_state)).astype(jnp.float32)
