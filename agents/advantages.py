"""Generalised advantage estimation, and the scale that lets any reward train untuned."""

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from factoriax.agents.devices import mean_over_devices

_SCALE_DECAY = 0.99  # for each update


def estimate_advantages(
    reward: Array,
    value: Array,
    ended: Array,
    final_value: Array,
    last_value: Array,
    gamma: Array,
    gae_lambda: Array,
) -> Array:
    """Advantages of `[T, B]` steps. `last_value` is the value after the last of them.

    Where an episode ended, `final_value` stands for the future: 0 after a termination, and the
    value of the last observation after a truncation. Nothing flows back from the next episode.
    """
    next_value = jnp.where(ended, final_value, jnp.concatenate([value[1:], last_value[None]]))
    errors = reward + gamma * next_value - value

    def back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        error, ended = step
        advantage = error + gamma * gae_lambda * jnp.where(ended, 0, later)
        return advantage, advantage

    return jax.lax.scan(back, jnp.zeros_like(last_value), (errors, ended), reverse=True)[1]


class RewardScale(struct.PyTreeNode):
    """The size of recent discounted returns. Dividing by it keeps value targets near 1."""

    mean_square: Array
    weight: Array
    largest: Array

    @classmethod
    def create(cls) -> "RewardScale":
        return cls(jnp.float32(0), jnp.float32(0), jnp.float32(0))

    @property
    def size(self) -> Array:
        # The floor keeps the first of a rare reward from being blown up.
        size = jnp.maximum(jnp.sqrt(self.mean_square / self.weight), 0.1 * self.largest)
        return jnp.where(size > 0, size, 1.0)

    def observe(
        self, running: Array, reward: Array, ended: Array, gamma: Array
    ) -> tuple["RewardScale", Array]:
        """After `[T, B]` more rewards. `running` is each environment's discounted sum so far."""

        def forward(total: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
            total = gamma * total + step[0]
            return jnp.where(step[1], 0, total), total

        running, returns = jax.lax.scan(forward, running, (reward, ended))
        square, largest = mean_over_devices((jnp.mean(returns**2), jnp.abs(reward).max()))
        return RewardScale(
            mean_square=_SCALE_DECAY * self.mean_square + square,
            weight=_SCALE_DECAY * self.weight + 1,
            largest=jnp.maximum(self.largest, largest),
        ), running
