"""Playing on from the agent's own states, with the clock turned back."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from factoriax import Environment
from factoriax.training import Episodes, PyTree, Starts, StartsState, Transition, choose

_MOST_TIME_USED = 0.5  # of the time limit, at the start of a copy


@dataclasses.dataclass(frozen=True)
class Overtime(Starts):
    """Starts an episode from a copy of a running one, with at least half of the time still left.

    Copies are copied in turn, so some play goes on for several time limits. The agent then reaches
    goals for which it is still too slow, learns what they are worth, and speeds up to meet them
    within the true limit. Like the archive of Go-Explore (Ecoffet et al., 2021), it returns to
    states that the agent has reached, and knows nothing of the level's goal.

    Attributes:
        true_starts: The share of episodes that begin at the level's own start. Only these count in
            the metrics.
    """

    true_starts: float = 0.5

    def check(self, env: Environment[Any, Any]) -> None:
        if not (isinstance(self.true_starts, int | float) and 0 < self.true_starts <= 1):
            raise ValueError(
                f"agent.starts.true_starts must be above 0 and at most 1: {self.true_starts!r}."
            )

    def restart(
        self,
        state: StartsState,
        env: Environment[Any, Any],
        params: PyTree,
        running: Episodes,
        transitions: Transition,
        key: Array,
    ) -> tuple[StartsState, Array, Episodes]:
        ended = transitions.ended.any(axis=0)
        size = len(ended)
        layouts, noise = jax.random.split(key)
        source, clock, kind = jax.random.uniform(noise, (3, size))
        rows = (source * size).astype(jnp.int32)
        copies = jax.tree.map(lambda leaf: leaf[rows], running.states)
        turn_back = jax.vmap(env.capabilities.stagger, (0, 0, None))
        copies = turn_back(copies, _MOST_TIME_USED * clock, params)
        fresh = jax.vmap(env.start, (0, None))(jax.random.split(layouts, size), params)
        is_true = kind < self.true_starts
        return state, ended, Episodes(choose(is_true, fresh, copies), is_true)
