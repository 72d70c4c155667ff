"""Parallelised Q-network (Gallici et al., 2024).

Q-learning with no replay buffer and no target network: many environments make the samples
independent enough, and layer norm keeps the bootstrapping stable. Targets are Peng's Q(lambda).
"""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from factoriax.training import (
    Envs,
    Rollout,
    TimeStep,
    TrainState,
    bounded,
    estimate_advantages,
    hyperparameter,
)

from .base import NetworkAlgorithm, Outputs
from .sampling import draw

_MARGIN = 0.1  # of values that are scaled to about 1


def epsilon_greedy(q: Array, epsilon: ArrayLike, uniform: Array) -> Array:
    """The best choice, or with chance `epsilon` any legal one. Illegal ones are minus infinity."""
    legal = q > -jnp.inf
    best = jax.nn.one_hot(q.argmax(axis=-1), q.shape[-1], dtype=q.dtype)
    return draw(epsilon * legal / legal.sum(axis=-1, keepdims=True) + (1 - epsilon) * best, uniform)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PQN(NetworkAlgorithm):
    name: ClassVar[str] = "pqn"
    layer_norm: ClassVar[bool] = True

    rollout_steps: int = bounded(16, 1)
    lr: float = hyperparameter(1e-3, 0)
    q_lambda: float = hyperparameter(0.9, 0, 1)
    epsilon_start: float = hyperparameter(1.0, 0, 1)
    epsilon_end: float = hyperparameter(0.01, 0, 1)
    epsilon_decay: float = hyperparameter(0.1, 1e-6, 1)  # the share of the budget that it takes

    @property
    def heads(self) -> Mapping[str, tuple[int, float]]:
        return {"q": (self.num_choices, 0.01)}

    def q_values(self, weights: Any, carry: Any, obs: Any, mask: Array) -> tuple[Any, Array]:
        carry, outputs = self.step(weights, carry, obs)
        return carry, jnp.where(self.legal(obs, mask), outputs["q"], -jnp.inf)

    def value(self, weights: Any, carry: Any, obs: Any, mask: Array) -> Array:
        return self.q_values(weights, carry, obs, mask)[1].max(axis=-1)

    def act(
        self, weights: Any, carry: Any, obs: Any, mask: Array, key: Array, greedy: bool
    ) -> tuple[Array, Any]:
        """Unless greedy, it explores as it did at the end of training, which breaks loops."""
        carry, q = self.q_values(weights, carry, obs, mask)
        uniform = jax.random.uniform(key, (len(mask),), q.dtype)
        choice = epsilon_greedy(q, 0.0 if greedy else self.epsilon_end, uniform)
        return self.action(obs, choice), carry

    def update(
        self, state: TrainState, envs: Envs, key: Array
    ) -> tuple[TrainState, Rollout, dict[str, Array]]:
        decayed = jnp.minimum(envs.progress / self.epsilon_decay, 1)
        epsilon = self.epsilon_start + decayed * (self.epsilon_end - self.epsilon_start)

        def policy(carry: Any, now: TimeStep, uniform: Array) -> tuple[Array, Any, Any]:
            carry, q = self.q_values(state.weights, carry, now.obs, now.mask)
            choice = epsilon_greedy(q, epsilon, uniform)
            return self.action(now.obs, choice), carry, (choice, q.max(axis=-1))

        def uniforms(key: Array, steps: int) -> Array:
            return jax.random.uniform(key, (steps, envs.num_envs))

        rollout = envs.rollout(policy, functools.partial(self.value, state.weights), uniforms)
        choice, value = rollout.transitions.extras
        # With the best Q as the value of a state, the lambda-return is Peng's.
        returns = value + estimate_advantages(rollout, value, self.gamma, self.q_lambda)
        state, metrics = self.fit(state, envs, rollout, (choice, returns), self.loss, key)
        return state, rollout, metrics | {"epsilon": epsilon}

    def misfit(self, outputs: Outputs, legal: Array, choice: Array) -> tuple[Array, Array]:
        """The choice is to lead every other by a margin (Hester et al., 2018)."""
        q, chosen = outputs["q"], jax.nn.one_hot(choice, self.num_choices)
        rival = jnp.where(legal, q + _MARGIN * (1 - chosen), -jnp.inf).max(axis=-1)
        return rival - (q * chosen).sum(axis=-1), jnp.where(legal, q, -jnp.inf).max(axis=-1)

    def loss(
        self, outputs: Outputs, targets: tuple[Array, Array]
    ) -> tuple[Array, dict[str, Array]]:
        """Return the loss of a minibatch and its metrics, from the choices and their returns."""
        choice, returns = targets
        q = (outputs["q"] * jax.nn.one_hot(choice, self.num_choices)).sum(axis=-1)
        td_loss = 0.5 * jnp.mean((q - returns) ** 2)
        return td_loss, {"td_loss": td_loss, "q": q.mean()}
