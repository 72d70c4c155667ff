"""Generalised advantage estimation."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from factoriax.trainer.loop.loops import short_scan
from factoriax.trainer.loop.transitions import Rollout


def estimate_advantages(rollout: Rollout, values: Array, gamma: ArrayLike, lam: ArrayLike) -> Array:
    """From the `[T, B]` values of the steps. Adding those gives the lambda-returns.

    Where an episode ended, `final_value` stands for the future: 0 after a termination, and the
    value of the last observation after a truncation. Nothing flows back from the next episode.
    A skill discounts what follows it once for each of its ticks.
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
