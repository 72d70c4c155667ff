"""A warm start that imitates a scripted player, with correction on the learner's own states.

The teacher labels every state. It also takes a share of the actions, which falls to none, so the
later labels are on states that the learner reached itself (DAgger; Ross et al., 2011).
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.agents.agent import Agent
from factoriax.agents.settings import AgentConfig
from factoriax.engine import EnvParams, EnvState
from factoriax.engine.batching import anywhere, when
from factoriax.engine.constants import NUM_ACTIONS

Teacher = Callable[[EnvState, EnvParams], Array]

NO_LABEL = -1
_TEACHER_ACTS_FOR = 0.25  # of the warm start


class Lesson(NamedTuple):
    """One update's part of the warm start."""

    teacher: Teacher
    active: Array
    teacher_share: Array

    @classmethod
    def at(cls, config: AgentConfig, teacher: Teacher, update: Array) -> "Lesson":
        done = update / (config.imitation_steps / config.steps_per_update)
        return cls(teacher, done < 1, jnp.maximum(1 - done / _TEACHER_ACTS_FOR, 0))

    def labels(self, agent: Agent, batch: EnvState, params: EnvParams, legal: Array) -> Array:
        """The teacher's choices; `NO_LABEL` where the agent lacks one, and once it is over."""
        choice_of = np.full(NUM_ACTIONS, NO_LABEL, np.int32)
        choice_of[list(agent.actions)] = np.arange(len(agent.actions))

        def ask(_: Array) -> Array:
            choices = jnp.asarray(choice_of)[jax.vmap(self.teacher, (0, None))(batch, params)]
            return jnp.where(legal[np.arange(len(legal)), choices], choices, NO_LABEL)

        return when(anywhere(self.active), ask, jnp.full(len(legal), NO_LABEL, jnp.int32))
