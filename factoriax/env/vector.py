"""Many episodes stepped together: the path that training uses."""

from typing import Generic

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.compiling import compiled_method
from factoriax.engine.batching import for_flagged
from factoriax.engine.recipes import whole_number
from factoriax.env.base import Environment, Info, Obs, Outcome, Params, State


def _keys_of(key: Array, index: Array) -> Array:
    """Worked out where they are used, so that a step with no use for chance draws nothing."""
    return jax.random.split(jax.random.fold_in(key, index))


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
        final, batch, (reward, terminated, truncated, info) = self.advance(
            key, batch, actions, params
        )
        obs, batch = self.restart(key, terminated | truncated, final, batch, params)
        return obs, batch, reward, terminated, truncated, {**info, "final_observation": final}

    @compiled_method
    def advance(
        self, key: Array, batch: State, actions: Array, params: Params | None
    ) -> tuple[Obs, State, Outcome]:
        """The first half of `step`, which resets nothing."""
        params = self._settings(params)

        def advance(index: Array, state: State, action: Array) -> tuple[State, Outcome]:
            return self.env.advance(_keys_of(key, index)[0], state, action, params)

        batch, outcome = jax.vmap(advance)(jnp.arange(self.num_envs), batch, actions)
        return jax.vmap(self.env.observe, (0, None))(batch, params), batch, outcome

    @compiled_method
    def restart(
        self, key: Array, flags: Array, obs: Obs, batch: State, params: Params | None
    ) -> tuple[Obs, State]:
        """The second half, given the same key: new episodes in place of the flagged ones."""
        params = self._settings(params)

        def restart(indices: Array, current: tuple[Obs, State]) -> tuple[Obs, State]:
            fresh = jax.vmap(lambda i: self.env.reset_env(_keys_of(key, i)[1], params))(indices)
            return jax.tree.map(lambda a, b: a.at[indices].set(b, mode="drop"), current, fresh)

        return for_flagged(flags, restart, (obs, batch))

    @compiled_method
    def action_mask(self, batch: State, params: Params | None = None) -> Array:
        """`bool[num_envs, num_actions]`."""
        return jax.vmap(self.env.action_mask, (0, None))(batch, self._settings(params))
