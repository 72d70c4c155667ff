"""What a policy is shown, and what a rollout keeps."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
from jax import Array

from factoriax.game.env.base import Environment, narrow_params
from factoriax.trainer.loop.tasks import Task, join, observation_and_mask, over_levels
from factoriax.trainer.plugins import blamed

if TYPE_CHECKING:
    from factoriax.trainer.features.decoding import Decoder
    from factoriax.trainer.loop.algorithm import Algorithm
    from factoriax.trainer.loop.metrics import EpisodeSums
    from factoriax.trainer.loop.state import RunState

Obs = Any  # an array, a dict of arrays, or what `Algorithm.preprocess` makes of them
Carry = Any


class TimeStep(NamedTuple):
    """One moment of a batch of episodes."""

    obs: Obs
    mask: Array  # bool[B, actions]: the legal ones
    states: tuple[Any, ...]  # the true states, one batch for each level; see `Envs.map`


class Following(NamedTuple):
    """What a step led to, before any reset."""

    obs: Obs
    mask: Array
    terminal: Array  # whether nothing is to be bootstrapped from it


class Transition(NamedTuple):
    """Each array is `[T, B, ...]`. A step that follows an end is the first of a new episode."""

    obs: Obs
    mask: Array
    action: Array
    reward: Array  # to learn from: scaled, and with any bonus
    ended: Array
    final_value: Array  # of the last observation where a time limit is looked past, else 0
    env_reward: Array  # as the environment paid it
    success: Array
    extras: Any  # what the policy recorded
    ticks: Array | None = None  # that a skill took, over which what follows it is discounted
    unscaled_reward: Array | None = None  # `reward` in the environment's units, which do not drift
    following: Following | None = None  # if the rollout was asked for it


class Demonstrations(NamedTuple):
    """Steps of the solutions that a search found. Each array is `[N, ...]`."""

    obs: Obs
    mask: Array
    action: Array
    ended: Array | None = None  # given a `demonstration_length`; else the steps are in no order


class Rollout(NamedTuple):
    transitions: Transition
    first_carry: Carry  # that the policy began with
    last_value: Array | None  # `[B]`, of the last step's outcome, given a value function
    trainer: "tuple[RunState, tuple[EpisodeSums, ...]]"
    reward_scale: Any = 1.0  # what this rollout's unscaled rewards were divided by


@functools.partial(jax.jit, static_argnums=(0, 1))
def _decoded(
    decoder: "Decoder", env: Environment[Any, Any], states: Any, params: Any
) -> tuple[Obs, Array] | None:
    """Of a batch, or None if it has no integer view. It is traced once for all a run's programs."""

    def one(state: Any) -> tuple[Obs, Array] | None:
        if (view := env.capabilities.shortcuts.integer_view(state, params)) is None:
            return None
        return decoder.of_view(view), env.action_mask(state, narrow_params(env, params))

    return jax.vmap(one)(states)


def inputs_and_masks(
    algorithm: "Algorithm",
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
