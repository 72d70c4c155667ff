"""The levels that share a batch, and what an algorithm is told about them."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.common.compiling import compiled_method
from factoriax.errors import InputError
from factoriax.game.engine.params import EnvParams
from factoriax.game.env.base import Environment

T = TypeVar("T")


class Task(NamedTuple):
    """One level of a run."""

    env: Environment[Any, Any]
    params: Any
    weight: float = 1.0

    def with_discount(self, gamma: Any, bootstrap_time_limit: Any) -> "Task":
        """Return this task with the discount that its shaped rewards must use."""
        if not isinstance(self.params, EnvParams):
            return self
        told = self.params.replace(discount=gamma, bootstrap_time_limit=bootstrap_time_limit)
        return self._replace(params=told)


@compiled_method
def observation_and_mask(env: Environment[Any, Any], state: Any, params: Any) -> tuple[Any, Array]:
    """Return both for one state. They are traced once for all of a run's programs."""
    return env.observe(state, params), env.action_mask(state, env.for_own_states(params))


def share_out(tasks: Sequence[Task], num_envs: int) -> list[int]:
    """How many of a device's environments play each level: its share, by largest remainder."""
    weights = np.array([task.weight for task in tasks])
    team = math.lcm(*(task.env.players for task in tasks))  # each player takes an environment
    if num_envs % team:
        raise InputError(
            f"Each of a team's players takes one of a device's {num_envs} environments. Make "
            f"agent.num_envs a multiple of {team} for each device."
        )
    shares = num_envs // team * weights / weights.sum()
    counts = np.floor(shares).astype(int)
    counts[np.argsort(counts - shares, kind="stable")[: num_envs // team - counts.sum()]] += 1
    if not counts.all():
        raise InputError(
            f"{tasks[counts.argmin()].env.name} gets none of the {num_envs} environments of a "
            "device. Raise agent.num_envs, or its part of level.weights."
        )
    return [int(count) * team for count in counts]


def split(tree: T, counts: Sequence[int], axis: int = 0) -> list[T]:
    """A batch, cut into one for each level."""

    def part(start: int, end: int) -> T:
        cut: T = jax.tree.map(lambda a: jax.lax.slice_in_dim(a, start, end, axis=axis), tree)
        return cut

    return [part(*ends) for ends in itertools.pairwise(itertools.accumulate(counts, initial=0))]


def join(parts: Sequence[T], axis: int = 0) -> T:
    joined: T = jax.tree.map(lambda *arrays: jnp.concatenate(arrays, axis), *parts)
    return joined


def over_levels(function: Callable[..., T], tasks: Sequence[Task], states: Sequence[Any]) -> T:
    """Return `function(env, state, params)` for each level's batch of states, as one batch."""
    pairs = zip(tasks, states, strict=True)
    return join([jax.vmap(lambda s, t=task: function(t.env, s, t.params))(b) for task, b in pairs])


def key_for_each(key: Array, count: int) -> Sequence[Array]:
    return [key] if count == 1 else list(jax.random.split(key, count))
