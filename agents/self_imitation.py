"""Learning from a search's solutions, and from the agent's own best play.

A solution's actions are always imitated. The agent's own are imitated by as much as their
return was above the value that it now expects: the policy's term of self-imitation learning (Oh et
al., 2018). It has neither that paper's term for the value nor its prioritised replay of episodes.

A network with memory learns from sequences as long as a rollout. Its own begin with the carry that
it had then, and a solution's with a blank one, even where a longer episode was cut.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.training import Algorithm, Rollout, choose, estimate_advantages

from .optimiser import take

_FADING = 0.95  # of a kept rollout's earnings at each update, since its returns grow stale
_SHOWN_PER_OWN = 4  # examples of a minibatch


class Examples(NamedTuple):
    obs: Any
    mask: Array
    action: Array
    returns: Array  # infinite for a solution's step, and minus that for none at all
    ended: Any  # flags, or None where they are kept for a network with no memory


class BestPlay(NamedTuple):
    """For each environment, the rollout in which it earned most."""

    steps: Examples  # [B, T]
    earned: Array
    carry: Any  # that the rollout began with

    @classmethod
    def empty(cls, algorithm: Algorithm, obs: Any) -> "BestPlay":
        shape = len(jax.tree.leaves(obs)[0]), algorithm.rollout_steps
        blank = jax.tree.map(lambda a: jnp.zeros((*shape, *a.shape[1:]), a.dtype), obs)
        mask = jnp.ones((*shape, algorithm.spec.num_actions), bool)
        ended = jnp.zeros(shape, bool) if algorithm.demonstration_length else None
        steps = Examples(blank, mask, jnp.zeros(shape, jnp.int32), jnp.full(shape, -jnp.inf), ended)
        return cls(steps, jnp.zeros(shape[0]), algorithm.initial_carry(shape[0]))

    def updated(self, rollout: Rollout, gamma: Any) -> "BestPlay":
        """Return the better, for each environment, of the kept rollout and this one."""
        steps = rollout.transitions
        returns = estimate_advantages(rollout, jnp.zeros_like(steps.reward), gamma, 1.0)
        ended = None if self.steps.ended is None else steps.ended
        own = Examples(steps.obs, steps.mask, steps.action, returns, ended)
        own = jax.tree.map(lambda a: a.swapaxes(0, 1), own)
        new = BestPlay(own, steps.reward.sum(axis=0), rollout.first_carry)
        faded = self._replace(earned=_FADING * self.earned)
        return choose(new.earned > faded.earned, new, faded)


def draw(key: Array, minibatches: int, steps: int, length: int) -> list[Array]:
    """Return for each minibatch the numbers that choose the solutions' sequences, and its own."""
    shown, own = -(-steps // length), -(-(steps // _SHOWN_PER_OWN) // length)
    numbers = jax.random.randint(key, (minibatches, shown + own), 0, 2**31 - 1)
    return [numbers[:, :shown], numbers[:, shown:]]


def sequences_at(
    algorithm: Algorithm, numbers: list[Array], solutions: Any, best: BestPlay
) -> tuple[Any, Examples]:
    """Return the first carry and the `[T, B]` examples of a minibatch. With no memory, T is 1."""
    length = algorithm.demonstration_length or 1

    def cut(steps: Examples, numbers: Array) -> Examples:
        count, axes = steps.action.size // length, steps.action.ndim
        sequences = jax.tree.map(lambda a: a.reshape(count, length, *a.shape[axes:]), steps)
        chosen: Examples = take(sequences, numbers % count, axis=0)
        return chosen

    obs, mask, action, ended = solutions
    found = Examples(obs, mask, action, jnp.full(len(action), jnp.inf), ended)
    shown = algorithm.initial_carry(len(numbers[0])), cut(found, numbers[0])
    own = take(best.carry, numbers[1] % len(best.earned), axis=0), cut(best.steps, numbers[1])
    carry, steps = jax.tree.map(lambda *parts: jnp.concatenate(parts), shown, own)
    if steps.ended is None:
        steps = steps._replace(ended=jnp.zeros(steps.action.shape, bool))
    return carry, jax.tree.map(lambda a: a.swapaxes(0, 1), steps)


def weighted_mean(losses: Array, value: Array, returns: Array, with_own: Any) -> Array:
    """Return the mean loss, each example weighted by how far its return beats its value."""
    advantage = jnp.clip(returns - jax.lax.stop_gradient(value), 0, 1)
    return jnp.mean(losses * jnp.where(with_own | (returns == jnp.inf), advantage, 0))
