"""What a policy is shown, and what a rollout keeps."""

from typing import Any, NamedTuple

from jax import Array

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
    trainer: Any  # where the environments stand now; for the trainer alone
    reward_scale: Any = 1.0  # what this rollout's unscaled rewards were divided by
