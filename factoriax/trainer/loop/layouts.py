"""Where a rollout's new episodes come from.

A CPU draws a layout when an episode ends. An accelerator cannot ask whether one has without
waiting for the host, so it draws a layout for each environment ahead of the rollout. One that
ends again in the same rollout takes its neighbour's, and so never meets a layout twice.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.game.engine.batching import replace_in_groups
from factoriax.game.engine.platforms import by_platform
from factoriax.game.engine.rows import take_rows
from factoriax.game.env.vector import VectorEnv
from factoriax.trainer.loop.tasks import Task


class Layouts(NamedTuple):
    task: Task
    ahead: Any  # a batch of start states; a CPU leaves it unread

    @classmethod
    def drawn_ahead(cls, task: Task, key: Array, steps: int, like: Any) -> "Layouts":
        """Return the layouts for a rollout of so many steps, by a batch of states `like` this."""
        size = max(len(jax.tree.leaves(like)[0]), steps)
        task = task._replace(params=task.env.for_own_states(task.params))
        ahead = by_platform(
            lambda: jax.tree.map(lambda a: jnp.zeros_like(a, shape=(size, *a.shape[1:])), like),
            lambda: VectorEnv(task.env, size).start(jax.random.split(key, size), task.params),
        )
        return cls(task, ahead)

    def restart(self, key: Array, ended: Array, used: Array, states: Any) -> Any:
        """Return new states for those that ended. `used` counts each one's earlier restarts."""

        def drawn(indices: Array) -> Any:
            envs = VectorEnv(self.task.env, len(ended))
            return envs.start(envs.reset_keys(key, indices), self.task.params)

        def taken() -> Any:
            rows = (jnp.arange(len(ended)) + used) % len(jax.tree.leaves(self.ahead)[0])
            return take_rows(jnp.where(ended, rows, -1), self.ahead, states)

        return by_platform(lambda: replace_in_groups(ended, drawn, states), taken)
