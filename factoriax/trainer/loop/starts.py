"""A source of start states besides a level's own reset, for any algorithm."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.errors import InputError
from factoriax.game.env.base import Environment
from factoriax.trainer.loop.transitions import Transition


class StartsState(NamedTuple):
    per_env: Any = None  # with the environments as its first axis; split between devices
    shared: Any = None  # the same on every device


class Episodes(NamedTuple):
    """A batch of running episodes."""

    states: Any
    reported: Array  # whether each began at a true reset, and so counts in the metrics


class Starts(abc.ABC):
    """Replaces episodes between rollouts, where advantages are cut off anyway.

    It must replace every episode that ended in a rollout: the one that follows it there is never
    reported, since only a short one would end before it is replaced. In a mix, each level has its
    own state and its own calls. Of a team, it sees one episode for each world.
    """

    sources: ClassVar[int] = 1  # that share the environments out between them

    def check(self, env: Environment[Any, Any]) -> None:  # noqa: B027 - optional
        """Raise a `ValueError` if this environment lacks what is needed."""

    def init(self, env: Environment[Any, Any], params: Any, states: Any) -> StartsState:
        """Return its first state, from the first batch of the environment's."""
        return StartsState()

    def along(self, state: StartsState, states: Any) -> StartsState:
        """Return its state, told on the host of `[B, stages]` states that a search found."""
        return state

    @abc.abstractmethod
    def restart(
        self,
        state: StartsState,
        env: Environment[Any, Any],
        params: Any,
        running: Episodes,
        transitions: Transition,
        key: Array,
    ) -> tuple[StartsState, Array, Episodes]:
        """Return its next state, a flag for each episode to replace, and their replacements."""

    def metrics(self, state: StartsState) -> Mapping[str, Array]:
        """Return single numbers to log."""
        return {}


@dataclasses.dataclass(frozen=True)
class SideBySide(Starts):
    """Two sources, of which each starts the episodes of every other environment.

    So neither mistakes the other's episodes for its own.
    """

    sources: ClassVar[int] = 2

    first: Starts
    second: Starts

    def check(self, env: Environment[Any, Any]) -> None:
        self.first.check(env)
        self.second.check(env)

    def init(self, env: Environment[Any, Any], params: Any, states: Any) -> StartsState:
        if len(jax.tree.leaves(states)[0]) % 2:
            raise InputError(
                "agent.curriculum and agent.starts each take half of a device's episodes of a "
                "level. Change agent.num_envs, so that those are an even number."
            )
        first = self.first.init(env, params, _half(states, 0))
        return _paired(first, self.second.init(env, params, _half(states, 1)))

    def along(self, state: StartsState, states: Any) -> StartsState:
        first = self.first.along(_own(state, 0), _half(states, 0))
        return _paired(first, self.second.along(_own(state, 1), _half(states, 1)))

    def restart(
        self,
        state: StartsState,
        env: Environment[Any, Any],
        params: Any,
        running: Episodes,
        transitions: Transition,
        key: Array,
    ) -> tuple[StartsState, Array, Episodes]:
        def of(index: int, source: Starts) -> Any:
            steps = jax.tree.map(lambda a: a[:, index::2], transitions)
            own, own_key = _half(running, index), jax.random.fold_in(key, index)
            return source.restart(_own(state, index), env, params, own, steps, own_key)

        (first, *even), (second, *odd) = of(0, self.first), of(1, self.second)
        flags, episodes = jax.tree.map(
            lambda a, b: jnp.stack([a, b], axis=1).reshape(-1, *a.shape[1:]), even, odd
        )
        return _paired(first, second), flags, episodes

    def metrics(self, state: StartsState) -> Mapping[str, Array]:
        return {**self.first.metrics(_own(state, 0)), **self.second.metrics(_own(state, 1))}


def _half(batch: Any, index: int) -> Any:
    return jax.tree.map(lambda a: a[index::2], batch)


def _own(state: StartsState, index: int) -> StartsState:
    return StartsState(state.per_env[index], state.shared[index])


def _paired(first: StartsState, second: StartsState) -> StartsState:
    return StartsState(*zip(first, second, strict=True))
