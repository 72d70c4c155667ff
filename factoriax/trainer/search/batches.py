"""Batches of states on the host, for the searches here and the audit's."""

import functools

import jax
import numpy as np
from jax import Array

from factoriax.common.compiling import quick_jit
from factoriax.common.trees import joined as joined
from factoriax.common.trees import rows_of as rows_of
from factoriax.common.trees import stacked as stacked
from factoriax.errors import InputError
from factoriax.game.engine.constants import Action
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState
from factoriax.game.env.single import FactoriaxEnv


@functools.partial(quick_jit, static_argnums=0)
def _start(env: FactoriaxEnv, keys: Array, params: EnvParams) -> EnvState:
    return jax.vmap(env.start, (0, None))(keys, params)


def first_states(env: FactoriaxEnv, params: EnvParams, keys: Array) -> EnvState:
    """True resets, in NumPy."""
    return jax.tree.map(np.asarray, _start(env, keys, params))


def require_finite(rewards: np.ndarray, actions: np.ndarray) -> None:
    if (broken := ~np.isfinite(rewards)).any():
        value, action = rewards[broken][0], Action(actions[broken][0])
        raise InputError(f"The reward must be finite, but was {value} after {action.name}.")
