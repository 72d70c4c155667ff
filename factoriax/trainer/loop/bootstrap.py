"""The values that stand for the future where a rollout, or a time limit, cuts an episode short."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.game.engine.batching import replace_flagged
from factoriax.game.engine.rows import copy_flagged
from factoriax.trainer.loop.algorithm import Algorithm
from factoriax.trainer.loop.tasks import Task, join, split
from factoriax.trainer.loop.transitions import Carry, Obs, inputs_and_masks
from factoriax.trainer.plugins import require_shapes

T = TypeVar("T")
Value = Callable[[Carry, Obs, Array], Array]

_GROUPS = 8  # in which a CPU values the truncated episodes of one step


class Moment(NamedTuple):
    """All that a value function is shown of a batch of episodes."""

    states: tuple[Any, ...]  # a batch for each level
    carry: Carry


class Bootstrap(NamedTuple):
    """A time limit that is no shorter than a rollout comes at most once in it. So each episode's
    moment at that limit is kept, and all are valued after the rollout, together with the last step.
    Only where it may come more often is it valued in the step.
    """

    algorithm: Algorithm
    tasks: Sequence[Task]
    value: Value | None

    @property
    def _fewest_steps(self) -> float:
        """From one truncation that needs a value to the next."""
        if self.value is None or not self.algorithm.bootstrap_time_limit:
            return float("inf")
        each = ((task.env.capabilities.shortcuts, task.params) for task in self.tasks)
        return min(shortcuts.steps_between_truncations(params) for shortcuts, params in each)

    def room(self, first: Moment) -> Moment | None:
        """Return what a rollout begins by keeping, which is None if it need keep nothing."""
        return first if self.algorithm.rollout_steps <= self._fewest_steps < float("inf") else None

    def step(self, kept: Moment | None, now: Moment, cut: Array) -> tuple[Any, Array | None]:
        """Return what to keep after a step, or else the values of the episodes that it `cut`."""
        if kept is not None:
            flags = split(cut, [len(jax.tree.leaves(batch)[0]) for batch in now.states])
            states = tuple(map(copy_flagged, flags, now.states, kept.states))
            return Moment(states, copy_flagged(cut, now.carry, kept.carry)), None
        if self._fewest_steps == float("inf"):
            return None, None

        def of(indices: Array) -> Array:
            def rows(tree: T) -> T:
                taken: T = jax.tree.map(lambda a: a.at[indices].get(mode="clip"), tree)
                return taken

            seen = self._seen(rows(now)) if len(self.tasks) == 1 else rows(self._seen(now))
            return self._value_of(*seen)

        return None, replace_flagged(cut, of, jnp.zeros(len(cut)), _GROUPS)

    def finish(
        self, kept: Moment | None, last: Moment, cut: Array, found: Array | None
    ) -> tuple[Array, Array | None]:
        """Return the `[T, B]` values of the steps that were `cut`, with 0 for the others, and the
        `[B]` values of the last moment. `found` has the values that the steps gave.
        """
        found = jnp.zeros(cut.shape) if found is None else found
        if self.value is None:
            return found, None
        if kept is None:
            return found, self._value_of(*self._seen(last))
        values = self._value_of(*join([self._seen(kept), self._seen(last)]))  # compiled once
        at_limit, at_last = jnp.split(values, 2)
        return jnp.where(cut, at_limit, 0), at_last

    def _seen(self, moment: Moment) -> tuple[Carry, Obs, Array]:
        return moment.carry, *inputs_and_masks(self.algorithm, self.tasks, moment.states)

    def _value_of(self, carry: Carry, obs: Obs, mask: Array) -> Array:
        assert self.value is not None
        found = self.value(carry, obs, mask)
        require_shapes("The values", found, jax.ShapeDtypeStruct((len(mask),), jnp.float32))
        return found
