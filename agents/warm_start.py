"""A warm start that imitates a scripted player, with correction on the learner's own states.

The teacher labels every state. It also takes a share of the actions, which falls to none, so the
later labels are on states that the learner reached itself (DAgger; Ross et al., 2011).
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from factoriax import Environment
from factoriax.teachers import Advice, teacher_of
from factoriax.training import Envs, PyTree, TimeStep, anywhere, when

from .encoders import Encoder
from .sampling import draw

if TYPE_CHECKING:
    import distrax

_NO_LABEL = -1
_TEACHER_ACTS_FOR = 0.25  # of the warm start


def _advice(env: Environment[Any, Any], state: PyTree, params: PyTree) -> Advice:
    return teacher_of(env).advise(state, params)


class WarmStart(NamedTuple):
    """The warm start, as it stands in one update.

    Attributes:
        encoder: The agent's encoder, which turns advice into choices.
        progress: The share of the warm start that is over. It passes 1 afterwards.
        has_one_solution: Whether the teacher knows only one solution, as a blueprint's does.
    """

    encoder: Encoder
    progress: Array
    has_one_solution: bool

    def labels(self, envs: Envs, now: TimeStep, logits: Array, legal: Array, noise: Array) -> Array:
        """Return `int32[B]` legal choices that agree with the teacher.

        Where several do, the learner's policy draws one. The label is -1 where none does, and once
        the warm start is over.
        """

        def ask(none: Array) -> Array:
            action, blueprint = envs.map(_advice, now.states)
            advice: Any = blueprint if self.encoder.wants_solution else action
            right = self.encoder.agreeing(now.obs, advice) & legal & (self.progress < 1)
            choice = draw(jax.nn.softmax(logits, where=right), noise)
            return jnp.where(right.any(axis=-1), choice, none)

        return when(anywhere(self.progress < 1), ask, jnp.full(len(legal), _NO_LABEL, jnp.int32))

    def overrule(self, choice: Array, label: Array, noise: Array) -> Array:
        """Return the choices to act on: the teacher's share of the labels, and else the learner's.

        One solution says nothing of the states beside it, so its teacher takes every action.
        """
        share = jnp.maximum(1 - self.progress / _TEACHER_ACTS_FOR, 0)
        leads = (noise < share) | self.has_one_solution
        return jnp.where((label != _NO_LABEL) & leads, label, choice)


def imitating(
    distribution: "distrax.Categorical", label: Array, actor_loss: Array
) -> tuple[Array, Array]:
    """Return the loss that trains the policy, and the cross-entropy with the teacher's labels.

    The first is that cross-entropy while a minibatch has labels, and `actor_loss` afterwards.
    """
    labelled = label != _NO_LABEL
    loss = -jnp.where(labelled, distribution.log_prob(jnp.maximum(label, 0)), 0).mean()
    return jnp.where(labelled.any(), loss, actor_loss), loss
