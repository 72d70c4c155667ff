"""From states to what an algorithm reads of them."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax import Array

from factoriax.game.env.base import Environment
from factoriax.trainer.features.decoding import Decoder
from factoriax.trainer.loop.algorithm import Algorithm
from factoriax.trainer.loop.tasks import Task, join, observation_and_mask, over_levels
from factoriax.trainer.loop.transitions import Obs
from factoriax.trainer.plugins import blamed


@functools.partial(jax.jit, static_argnums=(0, 1))
def _decoded(
    decoder: Decoder, env: Environment[Any, Any], states: Any, params: Any
) -> tuple[Obs, Array] | None:
    """Of a batch, or None if it has no integer view. It is traced once for all a run's programs."""

    def one(state: Any) -> tuple[Obs, Array] | None:
        if (view := env.integer_view(state, params)) is None:
            return None
        return decoder.of_view(view), env.action_mask(state, env.for_own_states(params))

    return jax.vmap(one)(states)


def inputs_and_masks(
    algorithm: Algorithm,
    tasks: Sequence[Task],
    states: Sequence[Any],
    observe: Callable[..., tuple[Obs, Array]] = observation_and_mask,
) -> tuple[Obs, Array]:
    """Return the preprocessed observations and the action masks of each level's states, as one
    batch.
    """
    if decoder := algorithm.view_decoder:
        pairs = zip(tasks, states, strict=True)
        each = [_decoded(decoder, task.env, batch, task.params) for task, batch in pairs]
        if found := all(each) and join(each):
            return found
    obs, mask = over_levels(observe, tasks, states)
    with blamed(algorithm, "preprocess"):
        return algorithm.preprocess(obs), mask
