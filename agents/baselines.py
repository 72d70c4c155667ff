"""Algorithms that learn nothing. A run of one is its evaluation alone."""

import dataclasses
from typing import Any, ClassVar, NoReturn

import jax
import jax.numpy as jnp
from jax import Array

from factoriax import Environment
from factoriax.teachers import teacher_of
from factoriax.training import Algorithm, Carry, Envs, Obs, PyTree, TrainState, Weights


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Baseline(Algorithm):
    learns: ClassVar[bool] = False

    def init(self, key: Array, obs: Obs) -> TrainState:
        return TrainState(weights=())

    def update(self, state: TrainState, envs: Envs, key: Array) -> NoReturn:
        raise TypeError(f"{self.name} learns nothing.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Random(_Baseline):
    """Takes uniformly random actions, and learns nothing.

    Attributes:
        action_mask: Whether it draws among the legal actions only.
    """

    name: ClassVar[str] = "random"

    action_mask: bool = False

    def act(
        self, weights: Weights, carry: Carry, obs: Obs, mask: Array, key: Array, greedy: bool
    ) -> tuple[Array, Carry]:
        logits = jnp.where(mask | (not self.action_mask), 0.0, -jnp.inf)
        return jax.random.categorical(key, logits), carry


@dataclasses.dataclass(frozen=True, kw_only=True)
class Scripted(_Baseline):
    """Takes the actions of the level's scripted player, or lays a factory task's own solution.

    It reads the true state, and learns nothing.
    """

    name: ClassVar[str] = "scripted"

    def check_env(self, env: Environment[Any, Any]) -> None:
        teacher_of(env).check_advice()

    def observe(
        self, env: Environment[Any, Any], state: PyTree, params: PyTree
    ) -> tuple[Array, Array]:
        """Return the player's action in place of an observation, and a mask that allows it."""
        return teacher_of(env).advise(state, params).action, jnp.ones(env.num_actions, bool)

    def act(
        self, weights: Weights, carry: Carry, obs: Obs, mask: Array, key: Array, greedy: bool
    ) -> tuple[Array, Carry]:
        return obs, carry
