"""Many episodes stepped together: the path that training uses."""

import dataclasses
import functools
from typing import Any, Generic

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.common.checks import whole_number
from factoriax.common.compiling import compiled_method
from factoriax.game.engine.batching import in_blocks, replace_flagged
from factoriax.game.env.base import Environment, Info, Obs, Outcome, Params, State


def _keys_of(key: Array, index: Array) -> Array:
    """Worked out where they are used, so that a step with no use for chance draws nothing."""
    return jax.random.split(jax.random.fold_in(key, index))


@compiled_method
def _start(env: Environment[State, Params], key: Array, params: Params) -> State:
    """Traced once, for batches of any size."""
    return env.start(key, params)


@dataclasses.dataclass(unsafe_hash=True)
class VectorEnv(Generic[State, Params]):
    """`num_envs` episodes, batch first. Episode `i` behaves as `env` does with key
    `jax.random.split(key, num_envs)[i]`, but only finished episodes pay for a new layout.
    """

    env: Environment[State, Params]
    num_envs: int

    def __post_init__(self) -> None:
        self.num_envs = whole_number(self.num_envs, "num_envs", 1, 2**31 - 1)

    def _settings(self, params: Params | None) -> Params:
        return self.env.for_own_states(self.env.default_params if params is None else params)

    @compiled_method
    def reset(self, key: Array, params: Params | None = None) -> tuple[Obs, State]:
        """Return a batch of first observations, and of states."""
        return jax.vmap(self.env.reset, (0, None))(jax.random.split(key, self.num_envs), params)

    @compiled_method
    def step(
        self, key: Array, batch: State, actions: Array, params: Params | None = None
    ) -> tuple[Obs, State, Array, Array, Array, Info]:
        """Return what `env.step` does, for every episode."""
        play = functools.partial(self._step, key, self._settings(params))
        episodes = jnp.arange(self.num_envs), batch, jnp.asarray(actions)
        (_, batch, _), (obs, reward, terminated, truncated, info) = in_blocks(play, episodes)
        return obs, batch, reward, terminated, truncated, info

    def _step(self, key: Array, params: Params, episodes: Any) -> tuple[Any, Any]:
        numbers, _, actions = episodes
        batch, (reward, terminated, truncated, info) = self._advance(key, params, *episodes)
        final = jax.vmap(self.env.observe, (0, None))(batch, params)

        def fresh(indices: Array) -> tuple[Obs, State]:
            keys = self.reset_keys(key, numbers[0] + indices)
            return jax.vmap(self.env.reset_env, (0, None))(keys, params)

        obs, batch = replace_flagged(terminated | truncated, fresh, (final, batch))
        info = {**info, "final_observation": final}
        return (numbers, batch, actions), (obs, reward, terminated, truncated, info)

    @compiled_method
    def advance(
        self, key: Array, batch: State, actions: Array, params: Params | None
    ) -> tuple[State, Outcome]:
        """The first half of `step`, with no observation and no reset."""
        return self._advance(key, self._settings(params), jnp.arange(self.num_envs), batch, actions)

    def _advance(self, key: Array, params: Params, *episodes: Any) -> tuple[State, Outcome]:
        def advance(index: Array, state: State, action: Array) -> tuple[State, Outcome]:
            return self.env.advance(_keys_of(key, index)[0], state, action, params)

        return jax.vmap(advance)(*episodes)

    def start(self, keys: Array, params: Params) -> State:
        """A first state for each key."""
        return jax.vmap(functools.partial(_start, self.env), (0, None))(keys, params)

    def reset_keys(self, key: Array, indices: Array) -> Array:
        """The keys from which a step with this key draws these episodes' next layouts."""
        return jax.vmap(lambda index: _keys_of(key, index)[1])(indices)

    @compiled_method
    def action_mask(self, batch: State, params: Params | None = None) -> Array:
        """Return `bool[num_envs, num_actions]`: each episode's legal actions."""
        return jax.vmap(self.env.action_mask, (0, None))(batch, self._settings(params))
