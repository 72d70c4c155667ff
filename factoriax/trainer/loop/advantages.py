"""Generalised advantage estimation."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from factoriax.trainer.loop.loops import short_scan
from factoriax.trainer.loop.transitions import Rollout


def estimate_advantages(rollout: Rollout, values: Array, gamma: ArrayLike, lam: ArrayLike) -> Array:
    """Return generalised advantage estimates (GAE; Schulman et al., 2016) for a rollout.

    Where an episode ended, `transitions.final_value` stands for the future: it is 0 after a
    termination, and the value of the last observation after a time limit. Nothing flows back from
    the next episode. A skill discounts what follows it once for each of its ticks.

    Args:
        rollout: What `envs.rollout(policy, value)` returned.
        values: `float32[T, B]`, the value of the state in which each step was taken.
        gamma: The discount for one step.
        lam: GAE's lambda, from 0 for one-step errors to 1 for whole returns.

    Returns:
        The `float32[T, B]` advantages. Adding `values` to them gives the lambda-returns.

    Raises:
        ValueError: If the rollout was taken without a value function.
    """
    steps, last = rollout.transitions, rollout.last_value
    if last is None:
        raise ValueError("Advantages need a value function: envs.rollout(policy, value).")
    following = jnp.where(steps.ended, steps.final_value, jnp.concatenate([values[1:], last[None]]))

    def discount(ticks: Array | None) -> ArrayLike:
        return gamma if ticks is None else gamma**ticks

    def back(later: Array, step: tuple[Array, Array, Array | None]) -> tuple[Array, Array]:
        error, ended, ticks = step
        advantage = error + discount(ticks) * lam * jnp.where(ended, 0, later)
        return advantage, advantage

    errors = steps.reward + discount(steps.ticks) * following - values
    each = errors, steps.ended, steps.ticks
    return short_scan(back, jnp.zeros_like(last), each, reverse=True)[1]
