"""A source of start states besides a level's own reset, for any algorithm."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.errors import InputError
from factoriax.game.env.base import AnyEnvironment
from factoriax.game.env.capabilities import AnyParams, AnyState
from factoriax.trainer.loop.transitions import Transition

Memory: TypeAlias = Any  # any tree of arrays


class StartsState(NamedTuple):
    """What a source of starts keeps between updates, for one level. Checkpoints hold it.

    Attributes:
        per_env: Arrays with the environments as their first axis. They are split between devices.
        shared: Arrays that must stay the same on every device.
    """

    per_env: Memory = None
    shared: Memory = None


class Episodes(NamedTuple):
    """A batch of `B` running episodes.

    Attributes:
        states: The environment's `[B, ...]` states.
        reported: `bool[B]`, whether each began at a true reset, and so counts in the metrics.
    """

    states: AnyState
    reported: Array


class Starts(abc.ABC):
    """Chooses where training episodes begin, as a curriculum does. Set it as `agent.starts`.

    It replaces episodes between rollouts, where the advantages are cut off anyway. It must replace
    every episode that ended during a rollout. The trainer reset that one in the usual way, but does
    not report the result, because only short episodes would end before they were replaced.

    In a mix, each level has its own state and its own calls. In a team, it sees one episode for
    each world, and not one for each player. `init`, `restart` and `metrics` must be pure.

    Attributes:
        sources: How many sources share the environments between them. Leave it at 1.
    """

    sources: ClassVar[int] = 1

    def check(self, env: AnyEnvironment) -> None:  # noqa: B027 - optional
        """Raise a `ValueError` if this environment lacks what is needed."""

    def init(self, env: AnyEnvironment, params: AnyParams, states: AnyState) -> StartsState:
        """Return its first state for one level. By default it keeps nothing.

        Args:
            env: The level's environment.
            params: The environment's settings.
            states: The `[B, ...]` first states of this device's episodes of the level.
        """
        return StartsState()

    def along(self, state: StartsState, states: AnyState) -> StartsState:
        """Return its state after being shown a search's solutions. It runs on the host.

        Args:
            state: Its state before training.
            states: `[B, stages, ...]` states of the environment, spaced along the solutions.
        """
        return state

    @abc.abstractmethod
    def restart(
        self,
        state: StartsState,
        env: AnyEnvironment,
        params: AnyParams,
        running: Episodes,
        transitions: Transition,
        key: Array,
    ) -> tuple[StartsState, Array, Episodes]:
        """Choose the episodes to replace after a rollout, and their new states.

        Args:
            state: Its state from `init` or from the previous call.
            env: The level's environment.
            params: The environment's settings.
            running: The level's `B` episodes as the rollout left them.
            transitions: The level's `[T, B]` steps, without the policy's `extras`.
            key: A random key, which differs between devices.

        Returns:
            Its next state, `bool[B]` flags for the episodes to replace, and `B` episodes of which
            the flagged ones are used.
        """

    def metrics(self, state: StartsState) -> Mapping[str, Array]:
        """Return single numbers to log, by name. They are averaged over levels and devices."""
        return {}


@dataclasses.dataclass(frozen=True)
class SideBySide(Starts):
    """Two sources, of which each starts the episodes of every other environment.

    So neither mistakes the other's episodes for its own.
    """

    sources: ClassVar[int] = 2

    first: Starts
    second: Starts

    def check(self, env: AnyEnvironment) -> None:
        self.first.check(env)
        self.second.check(env)

    def init(self, env: AnyEnvironment, params: AnyParams, states: AnyState) -> StartsState:
        if len(jax.tree.leaves(states)[0]) % 2:
            raise InputError(
                "agent.curriculum and agent.starts each take half of a device's episodes of a "
                "level. Change agent.num_envs, so that those are an even number."
            )
        first = self.first.init(env, params, _half(states, 0))
        return _paired(first, self.second.init(env, params, _half(states, 1)))

    def along(self, state: StartsState, states: AnyState) -> StartsState:
        first = self.first.along(_part(state, 0), _half(states, 0))
        return _paired(first, self.second.along(_part(state, 1), _half(states, 1)))

    def restart(
        self,
        state: StartsState,
        env: AnyEnvironment,
        params: AnyParams,
        running: Episodes,
        transitions: Transition,
        key: Array,
    ) -> tuple[StartsState, Array, Episodes]:
        def of(index: int, source: Starts) -> Any:
            steps = jax.tree.map(lambda a: a[:, index::2], transitions)
            half, half_key = _half(running, index), jax.random.fold_in(key, index)
            return source.restart(_part(state, index), env, params, half, steps, half_key)

        (first, *even), (second, *odd) = of(0, self.first), of(1, self.second)
        flags, episodes = jax.tree.map(
            lambda a, b: jnp.stack([a, b], axis=1).reshape(-1, *a.shape[1:]), even, odd
        )
        return _paired(first, second), flags, episodes

    def metrics(self, state: StartsState) -> Mapping[str, Array]:
        return {**self.first.metrics(_part(state, 0)), **self.second.metrics(_part(state, 1))}


def _half(batch: Any, index: int) -> Any:
    return jax.tree.map(lambda a: a[index::2], batch)


def _part(state: StartsState, index: int) -> StartsState:
    return StartsState(state.per_env[index], state.shared[index])


def _paired(first: StartsState, second: StartsState) -> StartsState:
    return StartsState(*zip(first, second, strict=True))
