"""Shaping by the difference of a potential, which leaves the best policy unchanged."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.game.engine.achievements import Condition
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.rewards.blocks import Reward
from factoriax.game.engine.state import EnvState

Potential = Callable[[EnvState, EnvParams], Array]


def potential_difference(potential: Potential, ends: Condition | None = None) -> Reward:
    """`params.discount * potential(new) - potential(previous)`.

    The potential counts as 0 once the episode is over: where `ends` holds, and at the time limit
    unless the agent looks past it (`params.bootstrap_time_limit`). The discounted sum over an
    episode is then the same whatever the agent does.
    """
    return functools.partial(_shaping, potential, ends)


def _shaping(
    potential: Potential,
    ends: Condition | None,
    prev_state: EnvState,
    new_state: EnvState,
    params: EnvParams,
) -> Array:
    out_of_time = new_state.timestep >= params.max_timesteps
    over = out_of_time & jnp.logical_not(params.bootstrap_time_limit)
    if ends is not None:
        over |= ends(new_state)
    of = jax.jit(lambda state: potential(state, params))  # traced once for both states
    after = jnp.where(over, 0, params.discount * of(new_state))
    return (after - of(prev_state)).astype(jnp.float32)
