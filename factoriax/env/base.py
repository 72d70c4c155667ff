"""What every environment provides, ours or adapted, and the stepping built on it."""

import abc
import functools
import types
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from factoriax.compiling import compiled_method
from factoriax.engine.batching import anywhere, when
from factoriax.engine.constants import NUM_ACTIONS
from factoriax.engine.names import numbered
from factoriax.engine.rewards import WeightedSum
from factoriax.env.spaces import Discrete, space_of

State = TypeVar("State")
Params = TypeVar("Params")
T = TypeVar("T")
Info = dict[str, Any]
Obs = Any  # an array, or a dict of arrays


def strongly_typed(state: State, like: State | None = None) -> State:
    """Another library's state with fixed types, those of `like` if given, as loops require."""

    def fix(leaf: Any, model: Any) -> Array:
        return jnp.asarray(leaf, jnp.asarray(model).dtype)

    fixed: State = jax.tree.map(fix, state, state if like is None else like)
    return fixed


class _StepTakingNames:
    """A compiled step that also takes the game's actions by name, which `jit` cannot."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._compiled = compiled_method(method)
        functools.update_wrapper(self, method)

    def __call__(self, env: Any, key: Array, state: Any, action: Any, params: Any = None) -> Any:
        return self._compiled(env, key, state, env.action_number(action), params)

    def __get__(self, env: Any, owner: type | None = None) -> Any:
        return self if env is None else types.MethodType(self, env)

    def __getattr__(self, name: str) -> Any:
        """`lower` and jit's other methods. In `__dict__`, an outer `jit` would copy them."""
        return getattr(self._compiled, name)


def _taking_names(method: Callable[..., T]) -> Callable[..., T]:
    return _StepTakingNames(method)


class Outcome(NamedTuple):
    """One step before any reset. `info` has `score`, `success` and any `achievements`."""

    reward: Array
    terminated: Array
    truncated: Array
    info: Info


class Environment(abc.ABC, Generic[State, Params]):
    """Subclasses give `start`, `advance` and `observe`; `VectorEnv` and PPO need no more."""

    num_actions: int
    players: int = 1  # who act on each step
    default_params: Params
    achievement_ids: tuple[str, ...] = ()
    reward_fn: Any = None

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def reward_terms(self) -> tuple[str, ...]:
        """The keys of `info["reward_terms"]`."""
        return tuple(self.reward_fn.terms) if isinstance(self.reward_fn, WeightedSum) else ()

    @abc.abstractmethod
    def start(self, key: Array, params: Params) -> State:
        """The first state of an episode."""

    @abc.abstractmethod
    def advance(
        self, key: Array, state: State, action: ArrayLike, params: Params
    ) -> tuple[State, Outcome]:
        """One step, with no observation and no reset."""

    @abc.abstractmethod
    def observe(self, state: State, params: Params) -> Obs:
        """What the agent sees."""

    def action_mask(self, state: State, params: Params) -> Array:
        return jnp.ones(self.num_actions, bool)

    def action_number(self, action: Any) -> Any:
        """An environment with the game's actions also knows them by name."""
        return numbered(action) if self.num_actions == NUM_ACTIONS else action

    def for_own_states(self, params: Params) -> Params:
        """Settings that act the same on states that come from `start`, and may compile to less."""
        return params

    def stagger(self, state: State, share: Array, params: Params) -> State:
        """A start state with this share of its time used up, where the environment can do that."""
        return state

    def time_limit(self, params: Params) -> int | None:
        """The most steps that an episode takes, if that is known. `params` must not be traced."""
        return None

    def action_space(self, params: Params | None = None) -> Discrete:
        return Discrete(self.num_actions)

    def observation_space(self, params: Params | None = None) -> Any:
        """A `Box`, or a `Dict` of them."""
        return space_of(self.shapes(params)[0])

    def shapes(self, params: Params | None = None) -> tuple[Obs, State]:
        """Of an observation and a state, by tracing alone, so that a process can still fork."""
        return jax.eval_shape(self.reset_env, jax.eval_shape(lambda: jax.random.key(0)), params)

    def _or_default(self, params: Params | None) -> Params:
        return self.default_params if params is None else params

    @compiled_method
    def reset(self, key: Array, params: Params | None = None) -> tuple[Obs, State]:
        params = self._or_default(params)
        state = self.start(key, params)
        return self.observe(state, params), state

    # What our own methods call: gymnax's vector wrapper puts a batched `reset` on the instance.
    reset_env = reset

    @_taking_names
    def step_env(
        self, key: Array, state: State, action: ArrayLike, params: Params | None = None
    ) -> tuple[Obs, State, Array, Array, Info]:
        """A step that never resets and never reports the time limit."""
        params = self._or_default(params)
        state, outcome = self.advance(key, state, action, params)
        return self.observe(state, params), state, outcome.reward, outcome.terminated, outcome.info

    @_taking_names
    def step(
        self, key: Array, state: State, action: ArrayLike, params: Params | None = None
    ) -> tuple[Obs, State, Array, Array, Array, Info]:
        """A step that resets a finished episode; `info` still describes the one that ended."""
        params = self._or_default(params)
        step_key, reset_key = jax.random.split(key)
        state, (reward, terminated, truncated, info) = self.advance(step_key, state, action, params)
        final = self.observe(state, params)
        done = terminated | truncated

        def restart(current: tuple[Obs, State]) -> tuple[Obs, State]:
            fresh = self.reset_env(reset_key, params)
            return jax.tree.map(functools.partial(jnp.where, done), fresh, current)

        obs, state = when(anywhere(done), restart, (final, state))
        flags = {"terminated": terminated, "truncated": truncated}  # gymnax's `info` has these
        ending = {"final_observation": final, "discount": 1 - jnp.float32(terminated), **flags}
        return obs, state, reward, terminated, truncated, info | ending
