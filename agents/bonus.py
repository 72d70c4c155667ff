"""An exploration bonus by random network distillation (Burda et al., 2018).

A predictor learns to match a fixed random network on the states that the agent visits, so its
error is high on new ones. PPO only sees rewards with the bonus added.
"""

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array

from factoriax.agents.agent import Agent, Weights
from factoriax.agents.devices import mean_over_devices
from factoriax.agents.networks.decoding import Features
from factoriax.agents.networks.novelty import Embedding

_OPTIMISER = optax.adam(1e-3)


class Novelty(struct.PyTreeNode):
    target: Weights
    predictor: Weights
    moments: optax.OptState

    @classmethod
    def create(cls, agent: Agent, key: Array, obs: Array) -> "Novelty":
        features = agent.features(obs[:1])
        target, predictor = (
            Embedding(agent.decoder).init(k, features) for k in jax.random.split(key)
        )
        return cls(target, predictor, _OPTIMISER.init(predictor))

    def reward(self, agent: Agent, features: Features, ended: Array) -> tuple["Novelty", Array]:
        """For `[T, B]` steps, the novelty of where each led, in standard deviations from the mean.

        The last step of an episode or of the rollout gets 0. The predictor learns from the steps.
        """
        embed = Embedding(agent.decoder).apply
        merged = jax.tree.map(lambda a: a.reshape(ended.size, *a.shape[2:]), features)
        wanted = jnp.asarray(embed(self.target, merged))

        def loss(predictor: Weights) -> tuple[Array, Array]:
            errors = jnp.mean((jnp.asarray(embed(predictor, merged)) - wanted) ** 2, axis=-1)
            return errors.mean(), errors.reshape(ended.shape)

        gradients, errors = jax.grad(loss, has_aux=True)(self.predictor)
        changes, moments = _OPTIMISER.update(mean_over_devices(gradients), self.moments)
        learned = self.replace(
            predictor=optax.apply_updates(self.predictor, changes), moments=moments
        )
        novelty = (errors - errors.mean()) / (errors.std() + 1e-8)
        return learned, jnp.where(ended, 0, jnp.pad(novelty[1:], ((0, 1), (0, 0))))
