"""First states on the host, and a check of rewards, for the searches here and the audit's."""

import functools

import jax
import numpy as np
from jax import Array

from factoriax.common.compiling import quick_jit
from factoriax.errors import InputError
from factoriax.game.engine.constants import Action
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState
from factoriax.game.env.single import FactoriaxEnv


@functools.partial(quick_jit, static_argnums=0)
def _start(env: FactoriaxEnv, keys: Array, params: EnvParams) -> EnvState:
    return jax.vmap(env.start, (0, None))(keys, params)


def first_states(env: FactoriaxEnv, params: EnvParams, keys: Array) -> EnvState:
    """Return a batch of the level's own first states, one for each key, in NumPy."""
    return jax.tree.map(np.asarray, _start(env, keys, params))


def require_finite(rewards: np.ndarray, actions: np.ndarray) -> None:
    """Raise an `InputError` that names the action, if any of these rewards is not finite."""
    if (broken := ~np.isfinite(rewards)).any():
        value, action = rewards[broken][0], Action(actions[broken][0])
        raise InputError(f"The reward must be finite, but was {value} after {action.name}.")
