"""A warm start that imitates a scripted player, with correction on the learner's own states.

The teacher labels every state. It also takes a share of the actions, which falls to none, so the
later labels are on states that the learner reached itself (DAgger; Ross et al., 2011).
"""

from typing import Any, NamedTuple

import distrax
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax import Environment
from factoriax.features import agreeing
from factoriax.teachers import teacher_of
from factoriax.training import Envs, TimeStep, anywhere, when

from ..sampling import draw

_NO_LABEL = -1
_TEACHER_ACTS_FOR = 0.25  # of the warm start


def _teach(env: Environment[Any, Any], state: Any, params: Any) -> Array:
    return teacher_of(env).advise(state, params).action


def _solution(env: Any, state: Any, params: Any) -> Array:
    return jnp.asarray(teacher_of(env).advise(state, params).blueprint)


class Lesson(NamedTuple):
    """One update's part of the warm start."""

    done: Array  # the share of the warm start that is over

    def labels(self, envs: Envs, now: TimeStep, actions: np.ndarray, legal: Array) -> Array:
        """The teacher's choices; none where the agent lacks one, and once it is over."""
        choice_of = np.full(now.mask.shape[-1], _NO_LABEL, np.int32)
        choice_of[actions] = np.arange(len(actions))

        def ask(_: Array) -> Array:
            choices = jnp.asarray(choice_of)[envs.map(_teach, now.states)]
            usable = legal[np.arange(len(legal)), choices] & (self.done < 1)
            return jnp.where(usable, choices, _NO_LABEL)

        return when(anywhere(self.done < 1), ask, jnp.full(len(legal), _NO_LABEL, jnp.int32))

    def labels_at_ports(
        self, envs: Envs, now: TimeStep, logits: Array, legal: Array, uniform: Array
    ) -> Array:
        """Of the choices that lead on to the task's own solution, one that the learner draws."""
        solutions = envs.map(_solution, now.states)
        right = jax.vmap(agreeing)(now.obs, solutions) & legal & (self.done < 1)
        choice = draw(jax.nn.softmax(logits, where=right), uniform)
        return jnp.where(right.any(axis=-1), choice, _NO_LABEL)

    def lead(self, choice: Array, label: Array) -> Array:
        """One solution says nothing of the states beside it, so its teacher takes every action."""
        return jnp.where(label != _NO_LABEL, label, choice)

    def overrule(self, choice: Array, label: Array, uniform: Array) -> Array:
        share = jnp.maximum(1 - self.done / _TEACHER_ACTS_FOR, 0)
        return jnp.where((label != _NO_LABEL) & (uniform < share), label, choice)


def imitation_loss(choices: distrax.Categorical, label: Array, other: Array) -> tuple[Array, Array]:
    """The cross-entropy while there are labels, and else the other loss; and the cross-entropy."""
    labelled = label != _NO_LABEL
    surprise = -jnp.where(labelled, choices.log_prob(jnp.maximum(label, 0)), 0).mean()
    return jnp.where(labelled.any(), surprise, other), surprise
