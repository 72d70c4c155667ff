"""Generalised advantage estimation."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from factoriax.training.transitions import Rollout


def estimate_advantages(rollout: Rollout, values: Array, gamma: ArrayLike, lam: ArrayLike) -> Array:
    """From the `[T, B]` values of the steps. Adding those gives the lambda-returns.

    Where an episode ended, `final_value` stands for the future: 0 after a termination, and the
    value of the last observation after a truncation. Nothing flows back from the next episode.
    """
    steps, last = rollout.transitions, rollout.last_value
    if last is None:
        raise ValueError("Advantages need a value function: envs.rollout(policy, value).")
    following = jnp.where(steps.ended, steps.final_value, jnp.concatenate([values[1:], last[None]]))
    errors = steps.reward + gamma * following - values

    def back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        error, ended = step
        advantage = error + gamma * lam * jnp.where(ended, 0, later)
        return advantage, advantage

    return jax.lax.scan(back, jnp.zeros_like(last), (errors, steps.ended), reverse=True)[1]
