"""From the actions that an agent gave its wrappers to those that the game was given."""

import functools
from typing import Any

import jax
import numpy as np
from jax import Array

from factoriax.compiling import quick_jit
from factoriax.engine import EnvParams
from factoriax.env.base import Environment, Outcome

_CHUNK = 100  # steps played by one call, so that one compile serves episodes of any length


def ticks_of(
    env: Environment[Any, Any], before: Any, after: Any, outcome: Outcome
) -> tuple[Array, Array]:
    """Return the game's actions in one step, which repeat if they are too few, and its ticks."""
    world = env.world(after)
    actions = outcome.info.get("actions", world.last_action[None])
    return actions, world.timestep - env.world(before).timestep


def spelled_out(actions: np.ndarray, ticks: int) -> np.ndarray:
    """Return the action of each tick, from what `ticks_of` gave."""
    return np.resize(actions, (ticks, *actions.shape[1:]))


def played(
    env: Environment[Any, Any], params: EnvParams, state: Any, actions: np.ndarray, keys: Any
) -> tuple[Any, np.ndarray]:
    """Return the last state of an episode, and the game's actions in it."""
    if keys is None:
        keys = jax.random.key_data(jax.random.split(jax.random.key(0), len(actions)))
    taken = [np.zeros((0, *env.action_shape), np.int32)]
    for first in range(0, len(actions), _CHUNK):
        rows = np.minimum(first + np.arange(_CHUNK), len(actions) - 1)
        chunk = actions[rows].astype(np.int32), np.asarray(keys)[rows]
        states, ticks, ended = jax.device_get(_play(env, params, state, *chunk))
        count = min(len(actions) - first, int(np.append(ended, True).argmax()) + 1, _CHUNK)
        taken += map(spelled_out, ticks[0][:count], ticks[1][:count])
        state = jax.tree.map(lambda leaf, last=count - 1: leaf[last], states)
        if ended.any():
            break
    return state, np.concatenate(taken)


@functools.partial(quick_jit, static_argnums=0)
def _play(env: Environment[Any, Any], params: Any, start: Any, actions: Array, keys: Array) -> Any:
    def one_step(before: Any, step: tuple[Array, Array]) -> Any:
        key = jax.random.wrap_key_data(step[1])
        after, outcome = env.scoring_late().advance(key, before, step[0], params)
        ended = outcome.terminated | outcome.truncated
        return after, (after, ticks_of(env, before, after, outcome), ended)

    return jax.lax.scan(one_step, start, (actions, keys))[1]
