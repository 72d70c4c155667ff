"""A NAVIX environment for our PPO, with NAVIX's own rewards and observations."""

import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import navix
from jax import Array
from jax.typing import ArrayLike
from navix.environments import Timestep

from factoriax.errors import UnknownNameError
from factoriax.game.env.base import Environment, Outcome, reward_terms_of, strongly_typed

_SYMBOLS = 11  # the values that a channel of a symbolic observation can take


def _find(module: ModuleType, kind: str, name: str) -> Callable[..., Array]:
    functions = {
        key: value
        for key, value in inspect.getmembers(module, inspect.isfunction)
        if value.__module__ == module.__name__ and key not in ("compose", "set_radius")
    }
    if name not in functions:
        raise UnknownNameError.among(f"NAVIX {kind}", name, functions)
    function: Callable[..., Array] = functions[name]
    return function


def find_reward(name: str) -> Callable[..., Array]:
    """A function `(prev_state, action, state)` of `navix.rewards`."""
    reward = _find(navix.rewards, "reward", name)
    if len(inspect.signature(reward).parameters) == 1:  # NAVIX 0.7's `free`
        return functools.partial(_of_state, reward)
    return reward


def _of_state(reward: Callable[..., Array], prev_state: Any, action: Array, state: Any) -> Array:
    return reward(state)


class FromNavix(Environment[Timestep, None]):
    """The score is the return, and success a step that the task's own reward pays for."""

    default_params, objective = None, "score"

    def __init__(
        self,
        name: str,
        reward: Callable[..., Array] | None = None,
        observation: str | None = None,
        max_timesteps: int | None = None,
    ) -> None:
        if name not in navix.registry():
            raise UnknownNameError.among("NAVIX environment", name, navix.registry())
        self._view = observation or "symbolic"
        env = navix.make(name, observation_fn=_find(navix.observations, "observation", self._view))
        self._arguments = name, reward, observation, max_timesteps
        self._task, self.reward_fn = env.reward_fn, reward or env.reward_fn
        self._env = env.replace(reward_fn=self.reward_fn, max_steps=max_timesteps or env.max_steps)
        self.num_actions = len(env.action_set)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments  # NAVIX's environments hold lambdas

    def time_limit(self, params: None) -> int:
        return int(self._env.max_steps)

    def start(self, key: Array, params: None) -> Timestep:
        # The state keeps its key, and a checkpoint can hold one only as raw words.
        return strongly_typed(self._env.reset(jax.random.key_data(key)))

    def advance(
        self, key: Array, state: Timestep, action: ArrayLike, params: None
    ) -> tuple[Timestep, Outcome]:
        new = strongly_typed(self._env.step(state, jnp.asarray(action)), state)
        success = self._task(state.state, action, new.state) > 0
        info: dict[str, Any] = {"score": new.info["return"], "success": success}
        if reward_terms_of(self):
            info["reward_terms"] = self.reward_fn.by_term(state.state, action, new.state)
        return new, Outcome(new.reward, new.is_termination(), new.is_truncation(), info)

    def observe(self, state: Timestep, params: None) -> Array:
        if self._view.startswith("symbolic"):
            return jax.nn.one_hot(state.observation, _SYMBOLS).ravel()
        return jnp.asarray(state.observation)
