"""One tick of the game: the players' turns, and then the machines'.

Each function here calls the native kernel, or its twin in JAX on a platform with no kernel.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from factoriax.errors import InputError
from factoriax.game.engine.kernel import entries
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.platforms import kernel_or_twin
from factoriax.game.engine.state import EnvState

# What each player's action did, under the names of the state's fields for that. Each is `[P]`.
Events = dict[str, Array]

_EVENTS = ("last_action", "move_blocked", "placed", "picked_up")


@jax.jit
def tick(state: EnvState, action: ArrayLike, params: EnvParams) -> EnvState:
    """Advance one episode by one tick: the players act, and then every machine runs.

    This is the rules alone. It pays no reward, latches no achievement and ignores the time limit;
    an `Environment` adds those. It draws no random numbers. Use `jax.vmap` for a batch.

    Args:
        state: The state of one episode, with `P` players.
        action: One `Action`, which the selected player takes, or `[P]` of them, which the players
            take in an order that changes from tick to tick. An action that is impossible, blocked
            or out of range does nothing.
        params: The game's settings.

    Returns:
        The next state, whose `timestep` is one higher.

    Raises:
        InputError: If `action` is neither a scalar nor of shape `[P]`.
    """
    action = jnp.asarray(action)
    if action.ndim:
        return finish_tick(act_in_turn(state, action, params)[0], params)
    state = kernel_or_twin(entries.tick, _twin_tick, state, action.astype(jnp.int32), params)
    return state.replace(timestep=state.timestep + 1)


@functools.partial(jax.jit, static_argnames="offer_done")
def action_mask(state: EnvState, params: EnvParams, offer_done: bool = False) -> Array:
    """Return `bool[87]`: NOOP, the moves and turns, and each action that would do something.

    With `offer_done` it also allows `REPAIR`, by which a player says that it has finished.
    """
    return kernel_or_twin(entries.action_mask, _twin_mask, state, params, offer_done=offer_done)


@jax.jit
def act(state: EnvState, action: ArrayLike, params: EnvParams) -> EnvState:
    """Return the state after the selected player's action, before the machines run."""
    action = jnp.asarray(action).astype(jnp.int32)
    return kernel_or_twin(entries.act, _twin_act, state, action, params)


@jax.jit
def run_machines(state: EnvState, params: EnvParams) -> EnvState:
    """Return the state after every machine has had its turn. The clock does not move."""
    return kernel_or_twin(entries.run_machines, _twin_machines, state, params)


def finish_tick(state: EnvState, params: EnvParams) -> EnvState:
    """Return the state after all that follows the players' turns: the machines and the clock."""
    state = run_machines(state, params)
    return state.replace(timestep=state.timestep + 1)


def turn_order(timestep: Array, players: int) -> Array:
    """Return the players in the order in which they act on this tick.

    The order rotates on each tick, and runs backwards on every other round. So in `2 * players`
    ticks each player has each place twice, and goes before each other player as often as after.
    """
    order = (np.arange(players, dtype=np.int32) + timestep) % players
    return jnp.where(timestep // players % 2 == 0, order, order[::-1])


def act_in_turn(state: EnvState, actions: Array, params: EnvParams) -> tuple[EnvState, Events]:
    """Return the state after one action of each player, and what each of those actions did.

    The state's own fields for such events stay those of the selected player.
    """
    players, selected = len(state.player_positions), state.selected_player
    if actions.shape != (players,):
        raise InputError(f"Give one action, or one for each of {players}, not {actions.shape}.")

    def turn(state: EnvState, player: Array) -> tuple[EnvState, Events]:
        state = act(state.replace(selected_player=player), actions[player], params)
        return state, {name: getattr(state, name) for name in _EVENTS}

    order = turn_order(state.timestep, players)
    state, events = jax.lax.scan(turn, state, order)
    places = (order == np.arange(players)[:, None]).argmax(axis=1)
    events = {name: values[places] for name, values in events.items()}
    return as_seen_by(state, selected, events), events


def as_seen_by(state: EnvState, player: Array, events: Events) -> EnvState:
    """Return the state with this player selected, and with the events of its action."""
    of_player = {name: values[player] for name, values in events.items()}
    return state.replace(selected_player=player, **of_player)


# The twin is imported only if it is called, which is never where the kernel runs.


def _twin_tick(state: EnvState, action: Array, params: EnvParams) -> EnvState:
    return run_machines(act(state, action, params), params)


def _twin_mask(state: EnvState, params: EnvParams, offer_done: bool) -> Array:
    from factoriax.game.engine.twin import player

    return player.action_mask(state, params, offer_done)


def _twin_act(state: EnvState, action: Array, params: EnvParams) -> EnvState:
    from factoriax.game.engine.twin import player

    return player.act(state, action, params)


def _twin_machines(state: EnvState, params: EnvParams) -> EnvState:
    from factoriax.game.engine.twin import phases

    return phases.run_phases(state, params)
