"""A gymnax environment for our PPO. Ours need no adapter for gymnax's wrappers."""

from typing import Any, NamedTuple

import gymnax
import jax.numpy as jnp
from gymnax.environments import spaces
from jax import Array
from jax.typing import ArrayLike

from factoriax.errors import InputError, UnknownNameError
from factoriax.game.env.base import Environment, Outcome, strongly_typed


class _Episode(NamedTuple):
    state: Any
    obs: Array
    total: Array


class FromGymnax(Environment[_Episode, Any]):
    """The score is the return. gymnax knows no success, so that reads as a positive return."""

    objective = "score"

    def __init__(self, name: str, max_timesteps: int | None = None) -> None:
        if name not in gymnax.registered_envs:
            raise UnknownNameError.among("gymnax environment", name, gymnax.registered_envs)
        self._env, params = gymnax.make(name)
        if max_timesteps is not None:
            params = params.replace(max_steps_in_episode=max_timesteps)
        if not isinstance(self._env.action_space(params), spaces.Discrete):
            raise InputError(f"{name} has continuous actions, and this PPO takes discrete ones.")
        self.default_params, self.num_actions = params, self._env.num_actions

    def start(self, key: Array, params: Any) -> _Episode:
        obs, state = self._env.reset(key, params)
        return strongly_typed(_Episode(state, obs, jnp.float32(0)))

    def advance(
        self, key: Array, state: _Episode, action: ArrayLike, params: Any
    ) -> tuple[_Episode, Outcome]:
        _, inner, reward, terminated, truncated, info = self._env.step(
            key, state.state, action, params
        )
        reward = jnp.float32(reward)
        new = strongly_typed(
            _Episode(inner, info["final_observation"], state.total + reward), state
        )
        read = {"score": new.total, "success": new.total > 0}
        return new, Outcome(reward, terminated, truncated & ~terminated, read)

    def time_limit(self, params: Any) -> int:
        return int(params.max_steps_in_episode)

    def observe(self, state: _Episode, params: Any) -> Array:
        return state.obs
