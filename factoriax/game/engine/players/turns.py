"""Several players in one tick."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.errors import InputError
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.players.player import act
from factoriax.game.engine.state import EnvState

Events = dict[str, Array]  # what each player's action did, under the state's names for that

_EVENTS = ("last_action", "move_blocked", "placed", "picked_up")


def turn_order(timestep: Array, players: int) -> Array:
    """It rotates on each tick, and runs backwards on every other round. So in `2 * players` ticks
    each player has each place twice, and goes before each other player as often as after.
    """
    order = (np.arange(players, dtype=np.int32) + timestep) % players
    return jnp.where(timestep // players % 2 == 0, order, order[::-1])


def act_in_turn(state: EnvState, actions: Array, params: EnvParams) -> tuple[EnvState, Events]:
    """After an action of each player. The state's own events stay the selected player's."""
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
    own = {name: values[player] for name, values in events.items()}
    return state.replace(selected_player=player, **own)
