"""The bonus `agent.bonus=rnd`."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from factoriax.features import flat_inputs
from factoriax.training import Bonus, LabelledWeights, Obs, Transition, labelled, mean_over_devices

_OPTIMISER = optax.adam(1e-3)


class _Embedding(nn.Module):
    @nn.compact
    def __call__(self, obs: Obs) -> Array:
        out, hidden = labelled("out", nn.Dense(32)), labelled("hidden", nn.Dense(64))
        return out(nn.relu(hidden(jnp.concatenate(flat_inputs(obs), axis=-1))))


class _State(NamedTuple):
    target: LabelledWeights
    predictor: LabelledWeights
    moments: optax.OptState


class RandomNetworkDistillation(Bonus):
    """A bonus for new observations: a lighter form of Burda et al.'s (2018).

    A predictor learns to match a fixed random network on the observations that the agent visits, so
    its error is high on new ones. Unlike the paper's, it whitens no observations, standardises the
    errors within each rollout, and has no value head of its own.
    """

    def init(self, key: Array, obs: Obs) -> _State:
        """Return the fixed random network, the predictor, and the predictor's optimiser state."""
        one = jax.tree.map(lambda leaf: leaf[:1], obs)
        target, predictor = (
            LabelledWeights.of(_Embedding().init(k, one)) for k in jax.random.split(key)
        )
        return _State(target, predictor, _OPTIMISER.init(predictor))

    def update(self, state: _State, transitions: Transition) -> tuple[_State, Array]:
        """Train the predictor on a rollout, and pay each step for the novelty of where it led.

        The `[T, B]` payments are in standard deviations from the rollout's mean error. The last
        step of an episode or of the rollout gets 0.
        """
        ended = transitions.ended
        obs = jax.tree.map(lambda a: a.reshape(ended.size, *a.shape[2:]), transitions.obs)

        def embed(weights: LabelledWeights) -> Array:
            return jnp.asarray(_Embedding().apply(weights.variables, obs))

        wanted = embed(state.target)

        def loss(predictor: LabelledWeights) -> tuple[Array, Array]:
            errors = jnp.mean((embed(predictor) - wanted) ** 2, axis=-1)
            return errors.mean(), errors.reshape(ended.shape)

        gradients, errors = jax.grad(loss, has_aux=True)(state.predictor)
        changes, moments = _OPTIMISER.update(mean_over_devices(gradients), state.moments)
        learned = _State(state.target, optax.apply_updates(state.predictor, changes), moments)
        centred = errors - mean_over_devices(errors.mean())
        novelty = centred / (jnp.sqrt(mean_over_devices(jnp.mean(centred**2))) + 1e-8)
        return learned, jnp.where(ended, 0, jnp.pad(novelty[1:], ((0, 1), (0, 0))))
