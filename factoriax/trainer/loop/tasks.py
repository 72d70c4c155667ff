"""How the rows of a batch are shared out: between a run's levels, and a team's players."""

import functools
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
from factoriax.game.env.base import (
    AnyEnvironment,
    Outcome,
    as_player,
    narrow_params,
    players_of,
)
from factoriax.game.env.capabilities import AnyParams, AnyState
from factoriax.game.env.vector import VectorEnv

T = TypeVar("T")


class Task(NamedTuple):
    """One level of a run.

    Attributes:
        env: The level's environment, inside all its wrappers.
        params: Its settings.
        weight: Its share of the batch, relative to the weights of the run's other levels.
    """

    env: AnyEnvironment
    params: AnyParams
    weight: float = 1.0

    def with_discount(self, gamma: Any, bootstrap_time_limit: Any) -> "Task":
        """Return this task with the discount that its shaped rewards must use."""
        if not isinstance(self.params, EnvParams):
            return self
        told = self.params.replace(discount=gamma, bootstrap_time_limit=bootstrap_time_limit)
        return self._replace(params=told)


@compiled_method
def observation_and_mask(
    env: AnyEnvironment, state: AnyState, params: AnyParams
) -> tuple[Any, Array]:
    """Return one state's observation and mask, which are traced once for all a run's programs."""
    return env.observe(state, params), env.action_mask(state, narrow_params(env, params))


def share_out(tasks: Sequence[Task], num_envs: int) -> list[int]:
    """Return how many of a device's environments play each level, by largest remainder."""
    weights = np.array([task.weight for task in tasks])
    team = math.lcm(*(players_of(task.env) for task in tasks))  # each player takes an environment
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
    """Return a batch cut into one for each level, of these sizes."""

    def part(start: int, end: int) -> T:
        cut: T = jax.tree.map(lambda a: jax.lax.slice_in_dim(a, start, end, axis=axis), tree)
        return cut

    return [part(*ends) for ends in itertools.pairwise(itertools.accumulate(counts, initial=0))]


def join(parts: Sequence[T], axis: int = 0) -> T:
    """Return the levels' batches as one."""
    joined: T = jax.tree.map(lambda *arrays: jnp.concatenate(arrays, axis), *parts)
    return joined


def over_levels(function: Callable[..., T], tasks: Sequence[Task], states: Sequence[Any]) -> T:
    """Return `function(env, state, params)` for each level's batch of states, as one batch."""
    pairs = zip(tasks, states, strict=True)
    return join([jax.vmap(lambda s, t=task: function(t.env, s, t.params))(b) for task, b in pairs])


def key_for_each(key: Array, count: int) -> Sequence[Array]:
    return [key] if count == 1 else list(jax.random.split(key, count))


_OF_EACH_PLAYER = ("reward_terms", "discounted")  # the parts of `info` that are like the reward


class Seats(NamedTuple):
    """An environment as a batch of rows, with one row for each player of each world.

    A team's rows hold the same world, each with its own player selected. So an algorithm sees only
    rows, and one policy plays every seat. For one player, a row is a world.
    """

    env: AnyEnvironment

    def worlds(self, rows: T, axis: int = 0) -> T:
        """Return the first player's row of each world."""
        step = players_of(self.env)
        first: T = jax.tree.map(lambda a: jax.lax.slice_in_dim(a, 0, None, step, axis), rows)
        return first

    def repeated(self, worlds: T) -> T:
        """Return each world's values once for each of its players."""
        if not self.env.action_shape:
            return worlds
        rows: T = jax.tree.map(lambda a: jnp.repeat(a, players_of(self.env), axis=0), worlds)
        return rows

    def rows(self, worlds: Any) -> Any:
        """Return a batch of states as rows."""
        if not self.env.action_shape:
            return worlds
        count = len(jax.tree.leaves(worlds)[0])
        players = jnp.tile(np.arange(players_of(self.env), dtype=np.int32), count)
        return jax.vmap(functools.partial(as_player, self.env))(self.repeated(worlds), players)

    def aligned(self, rows: Any) -> Any:
        """Return rows that were drawn one by one, with each team in its first player's world."""
        return self.rows(self.worlds(rows))

    def advance(
        self, key: Array, rows: Any, actions: Array, params: AnyParams
    ) -> tuple[Any, Outcome]:
        """Return the next rows and an outcome for each, from an action for each."""
        worlds, joint = self.worlds(rows), actions.reshape(-1, *self.env.action_shape)
        worlds, outcome = VectorEnv(self.env, len(joint)).advance(key, worlds, joint, params)
        return self.rows(worlds), _mapped(outcome, jnp.ravel, self.repeated)

    def of_team(self, outcome: Outcome) -> Outcome:
        """Return a batch of worlds' outcomes, with the mean of their players' rewards."""
        if not self.env.action_shape:
            return outcome
        return _mapped(outcome, lambda each: each.mean(axis=1), lambda shared: shared)


def _mapped(outcome: Outcome, of_each_player: Any, of_the_world: Any) -> Outcome:
    info = {
        name: jax.tree.map(of_each_player if name in _OF_EACH_PLAYER else of_the_world, part)
        for name, part in outcome.info.items()
    }
    ends = map(of_the_world, (outcome.terminated, outcome.truncated))
    return Outcome(of_each_player(outcome.reward), next(ends), next(ends), info)
