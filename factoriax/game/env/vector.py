"""Many episodes stepped together. Training, the adapters and the benchmarks all step this way."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Generic

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.common.checks import whole_number
from factoriax.common.compiling import compiled_method
from factoriax.game.engine.batching import in_blocks, replace_in_groups
from factoriax.game.engine.platforms import by_platform
from factoriax.game.engine.rows import take_rows
from factoriax.game.env.base import (
    Environment,
    Info,
    Obs,
    Outcome,
    Params,
    State,
    auto_reset,
    narrow_params,
)


def _keys_of(key: Array, index: Array) -> Array:
    """Return one episode's keys for a step and for a reset, as `Environment.step` splits them.

    They are worked out where they are used, so that a step with no use for chance draws nothing.
    """
    return jax.random.split(jax.random.fold_in(key, index))


def reset_keys(key: Array, indices: Array) -> Array:
    """Return the keys from which a batch's step with this key draws these episodes' layouts."""
    return jax.vmap(lambda index: _keys_of(key, index)[1])(indices)


@compiled_method
def _start(env: Environment[State, Params], key: Array, params: Params) -> State:
    """Return `env.start`, which is thus traced once for batches of any size."""
    return env.start(key, params)


@dataclasses.dataclass(unsafe_hash=True)
class VectorEnv(Generic[State, Params]):
    """A batch of `B` episodes of one environment. Every array has the batch as its first axis.

    Episode `i` behaves as `env` does with the key `jax.random.split(key, B)[i]`. It is faster than
    a `vmap` of `env.step` on a CPU, where only the episodes that end pay for a new layout. In
    every method, `params` is shared by the batch, and defaults to `env.default_params`.

    `step` is `advance` followed by `restart`. A rollout calls those two itself, since it has work
    to do between them.

    Attributes:
        env: The environment of each episode.
        num_envs: The number of episodes, `B`.

    Raises:
        InputError: If `num_envs` is not a positive whole number.
    """

    env: Environment[State, Params]
    num_envs: int

    def __post_init__(self) -> None:
        self.num_envs = whole_number(self.num_envs, "num_envs", 1, 2**31 - 1)

    @compiled_method
    def reset(self, key: Array, params: Params | None = None) -> tuple[Obs, State]:
        """Begin all the episodes.

        Args:
            key: One random key, from which each episode gets its own layout.
            params: The environment's settings.

        Returns:
            The `[B, ...]` first observations, and the batch of states.
        """
        return jax.vmap(self.env.reset, (0, None))(jax.random.split(key, self.num_envs), params)

    @compiled_method
    def step(
        self, key: Array, batch: State, actions: Array, params: Params | None = None
    ) -> tuple[Obs, State, Array, Array, Array, Info]:
        """Take one action in every episode, and begin new ones in place of those that end.

        Args:
            key: One random key for the whole batch.
            batch: The states from `reset` or from the previous step.
            actions: Integers of shape `[B]`, or `[B, players]` in a team.
            params: The environment's settings.

        Returns:
            `obs, batch, reward, terminated, truncated, info`, as `Environment.step` gives them,
            each with the batch first. `info["final_observation"]` is from before any reset.
        """
        step_block = functools.partial(self._step_block, key, self._narrowed(params))
        episodes = jnp.arange(self.num_envs), batch, jnp.asarray(actions)
        results: tuple[Obs, Array, Array, Array, Info]
        (_, batch, _), results = in_blocks(step_block, episodes)
        return results[0], batch, *results[1:]

    @compiled_method
    def action_mask(self, batch: State, params: Params | None = None) -> Array:
        """Return `bool[B, num_actions]`, which is true for each episode's legal actions."""
        return jax.vmap(self.env.action_mask, (0, None))(batch, self._narrowed(params))

    def start(self, keys: Array, params: Params | None) -> State:
        """Return a batch of first states, one for each of any number of keys, unobserved."""
        start = functools.partial(_start, self.env)
        return jax.vmap(start, (0, None))(keys, self._narrowed(params))

    @compiled_method
    def advance(
        self, key: Array, batch: State, actions: Array, params: Params | None
    ) -> tuple[State, Outcome]:
        """Return the next states and the outcomes: the first half of `step`, with its arguments."""
        return self._advance(key, self._narrowed(params), jnp.arange(self.num_envs), batch, actions)

    def restart(
        self,
        keys_for: Callable[[Array], Array],
        ended: Array,
        episodes: tuple[Obs | None, State],
        params: Params | None,
        spares: tuple[State, Array] | None = None,
    ) -> tuple[Obs | None, State]:
        """Begin new episodes in place of those that have ended: the second half of `step`.

        Args:
            keys_for: Gives the keys of the new layouts for the rows with these indices.
            ended: `bool[B]`, which is true for each episode to replace.
            episodes: The observations and the states. The observations may be None.
            params: The environment's settings.
            spares: The states from `draw_spares`, and `int32[B]`: how often each row has restarted
                since. An accelerator then copies those in, and does not draw a layout for every
                row. A row that ends again takes its neighbour's, so it never meets one twice.
                Spares need the observations to be None.

        Returns:
            `episodes`, with those rows replaced.
        """
        obs, batch = episodes

        def draw(indices: Array) -> tuple[Obs | None, State]:
            if obs is None:
                return None, self.start(keys_for(indices), params)
            reset = jax.vmap(self.env.reset_env, (0, None))
            return reset(keys_for(indices), self._narrowed(params))

        if spares is None:
            return auto_reset(ended, draw, episodes)

        def from_spares() -> tuple[None, State]:
            states, restarts = spares
            rows = (jnp.arange(len(ended)) + restarts) % len(jax.tree.leaves(states)[0])
            return None, take_rows(jnp.where(ended, rows, -1), states, batch)

        return by_platform(lambda: replace_in_groups(ended, draw, episodes), from_spares)

    def draw_spares(self, key: Array, steps: int, like: State, params: Params | None) -> State:
        """Return first states for `restart` to take over the next so many steps.

        Args:
            key: The random key that their layouts are drawn from.
            steps: The most times that one row may restart before new spares are drawn.
            like: A batch of states. A CPU never reads its spares, and gets zeros shaped like these.
            params: The environment's settings.
        """
        size = max(self.num_envs, steps)
        return by_platform(
            lambda: jax.tree.map(lambda a: jnp.zeros_like(a, shape=(size, *a.shape[1:])), like),
            lambda: self.start(jax.random.split(key, size), params),
        )

    def _narrowed(self, params: Params | None) -> Params:
        return narrow_params(self.env, self.env.default_params if params is None else params)

    def _advance(
        self, key: Array, params: Params, numbers: Array, batch: State, actions: Array
    ) -> tuple[State, Outcome]:
        def advance(number: Array, state: State, action: Array) -> tuple[State, Outcome]:
            return self.env.advance(_keys_of(key, number)[0], state, action, params)

        return jax.vmap(advance)(numbers, batch, actions)

    def _step_block(
        self, key: Array, params: Params, episodes: tuple[Array, State, Array]
    ) -> tuple[tuple[Array, State, Array], tuple[Obs, Array, Array, Array, Info]]:
        """Step some consecutive episodes, given as their numbers, states and actions."""
        numbers, _, actions = episodes
        batch, (reward, terminated, truncated, info) = self._advance(key, params, *episodes)
        final = jax.vmap(self.env.observe, (0, None))(batch, params)

        def keys_for(indices: Array) -> Array:
            return reset_keys(key, numbers[0] + indices)

        obs, batch = self.restart(keys_for, terminated | truncated, (final, batch), params)
        info = {**info, "final_observation": final}
        return (numbers, batch, actions), (obs, reward, terminated, truncated, info)
