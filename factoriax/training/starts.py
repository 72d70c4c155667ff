"""A source of start states besides a level's own reset, for any algorithm."""

import abc
from collections.abc import Mapping
from typing import Any, NamedTuple

from jax import Array

from factoriax.env.base import Environment
from factoriax.training.transitions import Transition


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
    own state and its own calls.
    """

    def check(self, env: Environment[Any, Any]) -> None:  # noqa: B027 - optional
        """Raises a `ValueError` if this environment lacks what is needed."""

    def init(self, env: Environment[Any, Any], params: Any, states: Any) -> StartsState:
        """From the first batch of states."""
        return StartsState()

    def along(self, state: StartsState, states: Any) -> StartsState:
        """Told, on the host, of `[B, stages]` states along the solutions that a search found."""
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
        """The next state, a flag for each episode to replace, and a batch of replacements."""

    def metrics(self, state: StartsState) -> Mapping[str, Array]:
        return {}
