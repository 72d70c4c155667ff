"""Many episodes stepped together: the path that training uses."""

from typing import Generic

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.compiling import compiled_method
from factoriax.engine.batching import for_flagged
from factoriax.engine.recipes import whole_number
from factoriax.env.base import Environment, Info, Obs, Outcome, Params, State


class VectorEnv(Generic[State, Params]):
    """`num_envs` episodes, batch first. Episode `i` behaves as `env` does with key
    `jax.random.split(key, num_envs)[i]`, but only finished episodes pay for a new layout.
    """

    def __init__(self, env: Environment[State, Params], num_envs: int) -> None:
        self.env = env
        self.num_envs = whole_number(num_envs, "num_envs", 1, 2**31 - 1)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((self.env, self.num_envs))

    def _settings(self, params: Params | None) -> Params:
        return self.env.for_own_states(self.env.default_params if params is None else params)

    @compiled_method
    def reset(self, key: Array, params: Params | None = None) -> tuple[Obs, State]:
        return jax.vmap(self.env.reset, (0, None))(jax.random.split(key, self.num_envs), params)

    @compiled_method
    def step(
        self, key: Array, batch: State, actions: Array, params: Params | None = None
    ) -> tuple[Obs, State, Array, Array, Array, Info]:
        """As `env.step`, for every episode."""
        env = self.env
        params = self._settings(params)

        def keys_of(index: Array) -> Array:
            # Worked out where it is used, so that a step with no use for chance draws nothing.
            return jax.random.split(jax.random.fold_in(key, index))

        def advance(index: Array, state: State, action: Array) -> tuple[State, Outcome]:
            return env.advance(keys_of(index)[0], state, action, params)

        def restart(indices: Array, current: tuple[Obs, State]) -> tuple[Obs, State]:
            fresh = jax.vmap(lambda index: env.reset(keys_of(index)[1], params))(indices)
            return jax.tree.map(lambda a, b: a.at[indices].set(b, mode="drop"), current, fresh)

        batch, outcome = jax.vmap(advance)(jnp.arange(self.num_envs), batch, actions)
        reward, terminated, truncated, info = outcome
        final = jax.vmap(env.observe, (0, None))(batch, params)
        obs, batch = for_flagged(terminated | truncated, restart, (final, batch))
        return obs, batch, reward, terminated, truncated, {**info, "final_observation": final}

    @compiled_method
    def action_mask(self, batch: State, params: Params | None = None) -> Array:
        """`bool[num_envs, num_actions]`."""
        return jax.vmap(self.env.action_mask, (0, None))(batch, self._settings(params))
