"""Learning from a search's solutions, and from the agent's own best play.

A solution's actions are always imitated. The agent's own are imitated by as much as their
return was above the value that it now expects: the policy's term of self-imitation learning (Oh et
al., 2018). It has neither that paper's term for the value nor its prioritised replay of episodes.

A network with memory learns from sequences as long as a rollout. Its own begin with the carry that
it had then, and a solution's with a blank one, even where a longer episode was cut.
"""

import dataclasses
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from factoriax.training import (
    Algorithm,
    Carry,
    Demonstrations,
    Envs,
    Obs,
    Rollout,
    Weights,
    choose,
    estimate_advantages,
)

from .network_algorithm import NetworkAlgorithm
from .optimiser import LossAndMetrics, take

_FADING = 0.95  # of a kept rollout's earnings at each update, since its returns grow stale
_SHOWN_PER_OWN = 4  # in a minibatch: the solutions' steps for each of the agent's own


@dataclasses.dataclass(frozen=True)
class SelfImitation:
    """The `LossTerm` that imitates. What it keeps is each environment's `BestPlay`."""

    agent: NetworkAlgorithm

    def init(self, obs: Obs) -> "BestPlay":
        return BestPlay.empty(self.agent, obs)

    def remember(self, kept: "BestPlay", rollout: Rollout) -> "BestPlay":
        return kept.updated(rollout, self.agent.gamma)

    def draw(self, key: Array, count: int) -> list[Array]:
        """Return random numbers that pick sequences: those of solutions, and the agent's own."""
        steps, length = self.agent.imitation_batch, self.agent.demonstration_length or 1
        shown, played = math.ceil(steps / length), math.ceil(steps // _SHOWN_PER_OWN / length)
        numbers = jax.random.randint(key, (count, shown + played), 0, 2**31 - 1)
        return [numbers[:, :shown], numbers[:, shown:]]

    def added_to(
        self, loss: Array, weights: Weights, kept: "BestPlay", drawn: list[Array], envs: Envs
    ) -> LossAndMetrics:
        """Return the loss with imitation added. In a warm start, imitation is the whole of it."""
        agent, solutions = self.agent, envs.demonstrations
        assert solutions is not None
        carry, examples = sequences_at(agent, drawn, solutions, kept)
        assert examples.ended is not None
        outputs = agent.unroll(weights, carry, examples.obs, examples.ended)[1]
        outputs, (obs, mask, action, returns, _) = jax.tree.map(
            lambda a: jax.lax.collapse(a, 0, 2), (outputs, examples)
        )
        losses, value = agent.misfit(
            outputs, agent.legal(obs, mask), agent.encoder.choice(obs, action)
        )
        from_own_play = agent.past_warm_start(envs)
        imitation = weighted_mean(losses, value, returns, from_own_play)
        total = from_own_play * loss + agent.imitation_weight * imitation
        return total, {"imitation_loss": imitation}


class Examples(NamedTuple):
    """Steps to imitate, each with its discounted return."""

    obs: Obs
    mask: Array
    action: Array
    returns: Array  # infinite for a solution's step, and minus that for none at all
    ended: Array | None  # None where they are kept for a network with no memory


class BestPlay(NamedTuple):
    """For each environment, the rollout in which it earned most."""

    steps: Examples  # [B, T]
    earned: Array
    carry: Carry  # that the rollout began with

    @classmethod
    def empty(cls, algorithm: Algorithm, obs: Obs) -> "BestPlay":
        shape = len(jax.tree.leaves(obs)[0]), algorithm.rollout_steps
        blank = jax.tree.map(lambda a: jnp.zeros((*shape, *a.shape[1:]), a.dtype), obs)
        mask = jnp.ones((*shape, algorithm.spec.num_actions), bool)
        ended = jnp.zeros(shape, bool) if algorithm.demonstration_length else None
        steps = Examples(blank, mask, jnp.zeros(shape, jnp.int32), jnp.full(shape, -jnp.inf), ended)
        return cls(steps, jnp.zeros(shape[0]), algorithm.initial_carry(shape[0]))

    def updated(self, rollout: Rollout, gamma: ArrayLike) -> "BestPlay":
        """Return the better, for each environment, of the kept rollout and this one."""
        steps = rollout.transitions
        returns = estimate_advantages(rollout, jnp.zeros_like(steps.reward), gamma, 1.0)
        ended = None if self.steps.ended is None else steps.ended
        played = Examples(steps.obs, steps.mask, steps.action, returns, ended)
        played = jax.tree.map(lambda a: a.swapaxes(0, 1), played)
        new = BestPlay(played, steps.reward.sum(axis=0), rollout.first_carry)
        faded = self._replace(earned=_FADING * self.earned)
        return choose(new.earned > faded.earned, new, faded)


def sequences_at(
    algorithm: Algorithm, numbers: list[Array], solutions: Demonstrations, best: BestPlay
) -> tuple[Carry, Examples]:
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
    played = take(best.carry, numbers[1] % len(best.earned), axis=0), cut(best.steps, numbers[1])
    carry, steps = jax.tree.map(lambda *parts: jnp.concatenate(parts), shown, played)
    if steps.ended is None:
        steps = steps._replace(ended=jnp.zeros(steps.action.shape, bool))
    return carry, jax.tree.map(lambda a: a.swapaxes(0, 1), steps)


def weighted_mean(losses: Array, value: Array, returns: Array, with_own: Array | bool) -> Array:
    """Return the mean loss, each example weighted by how far its return beats its value."""
    advantage = jnp.clip(returns - jax.lax.stop_gradient(value), 0, 1)
    return jnp.mean(losses * jnp.where(with_own | (returns == jnp.inf), advantage, 0))
