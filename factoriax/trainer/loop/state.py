"""All that one member of a run carries from update to update. Checkpoints use these names."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from factoriax.trainer.loop.devices import AXIS, mean_over_devices
from factoriax.trainer.loop.loops import short_scan

_SCALE_DECAY = 0.99  # for each update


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
        self, running: Array, reward: Array, ended: Array, gamma: ArrayLike
    ) -> tuple["RewardScale", Array]:
        """After `[T, B]` more rewards. `running` is each environment's discounted sum so far."""

        def forward(total: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
            total = gamma * total + step[0]
            return jnp.where(step[1], 0, total), total

        running, returns = short_scan(forward, running, (reward, ended))
        square = mean_over_devices(jnp.mean(returns**2))
        largest = jax.lax.pmax(jnp.abs(reward).max(), AXIS)
        return RewardScale(
            mean_square=_SCALE_DECAY * self.mean_square + square,
            weight=_SCALE_DECAY * self.weight + 1,
            largest=jnp.maximum(self.largest, largest),
        ), running


def _per_env() -> Any:
    return struct.field(metadata={"per_env": True})


class RunningEpisodes(struct.PyTreeNode):
    """The running episodes of one level, batch first."""

    states: Any
    paid: dict[str, Array]  # the sums of `step_totals` so far
    reported: Array  # whether it began at a true reset, with all of its time left
    bonus: Any  # the bonus's carry


class RunState(struct.PyTreeNode):
    """The fields marked `per_env` are split between devices. The others are the same on each."""

    weights: Any
    algorithm: Any
    reward_scale: RewardScale
    bonus: Any
    starts: tuple[Any, ...]  # this and the other tuples have a part for each level
    key: Array  # as raw words, which a checkpoint can hold
    updates: Array  # the host multiplies this into steps, which may pass 2**31
    diverged: Array
    actors: tuple[RunningEpisodes, ...] = _per_env()
    carry: Any = _per_env()
    running_return: Array = _per_env()
    algorithm_per_env: Any = _per_env()
    starts_per_env: tuple[Any, ...] = _per_env()
    demonstrations: Any = None  # None adds no arrays, so other runs' checkpoints name none


class Hyperparameters(struct.PyTreeNode):
    """The settings that change no shape, so that members under one compile can differ in them."""

    agent: dict[str, Array]
    term_weights: dict[str, Array]  # of the reward's terms that the members differ in
