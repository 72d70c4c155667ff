"""All that one member of a run carries from update to update. Checkpoints use these names."""

from typing import Any

from flax import struct
from jax import Array

from factoriax.trainer.loop.reward_scale import RewardScale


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
