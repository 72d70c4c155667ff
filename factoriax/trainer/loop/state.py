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
    """The size of recent discounted returns. Dividing by it keeps value targets near 1.

    Attributes:
        mean_square: The decayed sum, over updates, of the mean square of the returns.
        weight: The decayed number of updates in that sum.
        largest: The largest absolute reward so far.
    """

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
        """Return the scale after `[T, B]` more rewards, and the next `running`.

        `running` is `[B]`: the discounted sum of each environment's episode so far.
        """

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
    """The running episodes of one level, with the batch first.

    Attributes:
        states: The environment's states.
        paid: Each episode's return, length and reward terms so far.
        reported: Whether it began at a true reset with all its time left, and so counts in metrics.
        bonus: What the bonus remembers of it.
    """

    states: Any
    paid: dict[str, Array]
    reported: Array
    bonus: Any


class RunState(struct.PyTreeNode):
    """One member's whole state. The fields marked `per_env` are split between devices.

    Each tuple has one part for each level.

    Attributes:
        weights: The algorithm's `TrainState.weights`.
        algorithm: Its `TrainState.shared`, such as an optimiser's state.
        reward_scale: What rewards are divided by.
        bonus: The bonus's state.
        starts: The `StartsState.shared` of the source of starts.
        key: The next update's random key, as raw words, which a checkpoint can hold.
        updates: The number of updates so far. The host multiplies it into steps, which may not fit
            in 32 bits.
        diverged: Whether an update gave weights that were not finite. The last finite ones stay.
        actors: The running episodes.
        carry: The policy's memory.
        running_return: Each episode's discounted return so far, for `reward_scale`.
        algorithm_per_env: The algorithm's `TrainState.per_env`, such as a replay buffer.
        starts_per_env: The `StartsState.per_env` of the source of starts.
        demonstrations: A search's steps, or None, which adds no arrays to a checkpoint.
    """

    weights: Any
    algorithm: Any
    reward_scale: RewardScale
    bonus: Any
    starts: tuple[Any, ...]
    key: Array
    updates: Array
    diverged: Array
    actors: tuple[RunningEpisodes, ...] = _per_env()
    carry: Any = _per_env()
    running_return: Array = _per_env()
    algorithm_per_env: Any = _per_env()
    starts_per_env: tuple[Any, ...] = _per_env()
    demonstrations: Any = None


class Hyperparameters(struct.PyTreeNode):
    """The settings that change no shape, so that members under one compile can differ in them.

    Attributes:
        agent: The algorithm's `hyperparameter` fields, by name.
        term_weights: The weights of those reward terms that the members differ in.
    """

    agent: dict[str, Array]
    term_weights: dict[str, Array]
