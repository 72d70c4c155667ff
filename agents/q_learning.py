"""What PQN and DQN share."""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.training import bounded, hyperparameter

from .network_algorithm import NetworkAlgorithm


@dataclasses.dataclass(frozen=True, kw_only=True)
class QLearning(NetworkAlgorithm):
    """An algorithm that learns a value for each choice, and explores epsilon-greedily.

    Its layers are normalised, which keeps bootstrapping stable (Gallici et al., 2024).

    Attributes:
        epsilon_start: The chance of a random legal choice at the start of a run.
        epsilon_end: The chance that epsilon falls to, linearly.
        epsilon_decay: The share of the budget over which it falls.
    """

    layer_norm: ClassVar[bool] = True

    rollout_steps: int = bounded(16, 1)
    epsilon_start: float = hyperparameter(1.0, 0, 1)
    epsilon_end: float = hyperparameter(0.01, 0, 1)
    epsilon_decay: float = hyperparameter(0.1, 1e-6, 1)

    def epsilon_at(self, progress: Array) -> Array:
        """Return the chance of a random choice, once this share of the budget is used."""
        decayed = jnp.minimum(progress / self.epsilon_decay, 1)
        return self.epsilon_start + decayed * (self.epsilon_end - self.epsilon_start)

    @staticmethod
    def q_of_choice(q: Array, choice: Array) -> Array:
        """Return the `[...]` values of `[...]` choices, out of `[..., num_choices]` values."""
        return (q * jax.nn.one_hot(choice, q.shape[-1])).sum(axis=-1)
