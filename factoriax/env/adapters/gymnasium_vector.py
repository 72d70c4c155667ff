"""One compiled batch behind Gymnasium's vector interface, with each of its ways to reset."""

from collections.abc import Sequence
from numbers import Integral
from operator import itemgetter
from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from jax import Array

from factoriax import Environment, Level, VectorEnv
from factoriax.checks import whole_number
from factoriax.compiling import compiled_method
from factoriax.engine.batching import replace_flagged
from factoriax.engine.observations import rgb
from factoriax.env.adapters import gymnasium_common as common
from factoriax.errors import InputError, UnknownNameError
from factoriax.settings import flatten

_Envs = VectorEnv[Any, Any]
_MODES = {mode.value: mode for mode in AutoresetMode}


@compiled_method
def _advance(envs: _Envs, key: Array, batch: Any, actions: Array, params: Any) -> Any:
    """A step with no reset, and the keys that `VectorEnv.step` would restart with."""
    batch, outcome = envs.advance(key, batch, actions, params)
    obs = jax.vmap(envs.env.observe, (0, None))(batch, envs.env.for_own_states(params))
    keys = envs.reset_keys(key, jnp.arange(envs.num_envs))
    return (obs, batch), outcome, jax.random.key_data(keys)


@compiled_method
def _restart(envs: _Envs, flags: Array, keys: Array, current: Any, params: Any) -> Any:
    def fresh(indices: Array) -> Any:
        chosen = jax.random.wrap_key_data(keys[indices])
        return jax.vmap(envs.env.reset, (0, None))(chosen, params)

    return replace_flagged(flags, fresh, current)


def _marked(info: dict[str, Any], flags: np.ndarray) -> dict[str, Any]:
    """Beside each key, Gymnasium expects `_key`: which environments have it."""
    return info | {f"_{key}": flags.copy() for key in info}


class GymnasiumVectorEnv(common.OwnSeed, gymnasium.vector.VectorEnv[Any, np.ndarray, np.ndarray]):
    """By default, resets an episode in the step after its last, as Gymnasium's wrappers expect."""

    metadata = {**common.METADATA, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        level: Level | str | Environment[Any, Any],
        num_envs: int,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        mode = getattr(autoreset_mode, "value", autoreset_mode)
        if mode not in _MODES:
            raise UnknownNameError.among("autoreset_mode", mode, _MODES)
        self.autoreset_mode, self.render_mode = _MODES[mode], render_mode
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        env = common.build(level, **options)
        self._params = common.limited(env.default_params, render_mode, max_episode_steps)
        self._envs, self.num_envs = VectorEnv(env, num_envs), num_envs
        self.single_observation_space = common.observation_space(env)
        self.single_action_space = gymnasium.spaces.Discrete(env.num_actions)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._current: Any = None  # the observations and the states
        self._ended = np.zeros(num_envs, bool)  # and not yet reset
        self._own_random: dict[int, np.random.Generator] = {}  # of those seeded from a list

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        common.refuse_stale_fork()
        common.warn_of_unused(options, "reset_mask")
        flags = self._reset_mask((options or {}).get("reset_mask"))
        if seed is not None:
            self._seed(seed, flags)
        if self._current is None:
            shapes = jax.eval_shape(self._envs.reset, jax.random.key(0), self._params)
            self._current = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
        keys = jax.random.split(common.draw_key(self.np_random), self.num_envs)
        self._restart(flags, jax.random.key_data(keys))
        return common.on_host(self._current[0]), self._mask_info()

    def step(
        self, actions: np.ndarray
    ) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        common.refuse_stale_fork()
        if self._current is None:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        if self.autoreset_mode == AutoresetMode.DISABLED and self._ended.any():
            raise gymnasium.error.ResetNeeded(
                'An episode has ended: call reset(options={"reset_mask": terminated | truncated}).'
            )
        key, actions = common.draw_key(self.np_random), np.asarray(actions, np.int32)
        self._current, outcome, keys = _advance(
            self._envs, key, self._current[1], actions, self._params
        )
        live = ~self._ended  # the others spend this step on their reset
        reward, terminated, truncated, found = common.on_host(outcome)
        for values in jax.tree.leaves((reward, terminated, truncated, found)):
            values[~live] = 0
        info, done = _marked(flatten(found, separator="/"), live), terminated | truncated
        self._ended = done.copy()
        if self.autoreset_mode == AutoresetMode.SAME_STEP and done.any():
            ended = _marked(flatten(common.on_host(found), separator="/"), done)
            info |= _marked({"final_obs": self._final_obs(done), "final_info": ended}, done)
            self._restart(done, keys)
        elif not live.all():
            self._restart(~live, keys)
        obs = common.on_host(self._current[0])
        return obs, reward, terminated, truncated, info | self._mask_info()

    def action_masks(self) -> np.ndarray:
        return np.array(self._envs.action_mask(self._current[1], self._params))

    def render(self) -> Any:
        """A picture of each environment."""
        if self.render_mode is None:
            return None
        batch = jax.device_get(jax.vmap(self._envs.env.world)(self._current[1]))
        states = (jax.tree.map(itemgetter(index), batch) for index in range(self.num_envs))
        return tuple(rgb(state, recipes=self._params.recipes) for state in states)

    def _reset_mask(self, mask: Any) -> np.ndarray:
        flags = np.ones(self.num_envs, bool) if mask is None else np.array(mask)
        if flags.dtype != bool or flags.shape != (self.num_envs,):
            raise InputError(f"reset_mask must be {self.num_envs} booleans, one per environment.")
        if self._current is None and not flags.all():
            raise InputError("The first reset must start every environment: leave out reset_mask.")
        return flags

    def _seed(self, seed: Any, flags: np.ndarray) -> None:
        """One seed is the batch's. From a list, each draws what a single environment would."""
        if isinstance(seed, Integral):
            super().reset(seed=int(seed))
            self._own_random = {i: own for i, own in self._own_random.items() if not flags[i]}
            return
        if np.shape(seed) != (self.num_envs,):
            raise InputError(f"seed must be a whole number, or a list of {self.num_envs}.")
        self._own_random |= {
            index: seeding.np_random(whole_number(one, "A seed", 0, 2**128))[0]
            for index, one in enumerate(seed)
            if flags[index] and one is not None
        }

    def _restart(self, flags: np.ndarray, keys: Array) -> None:
        words = np.array(keys)
        for index, random in self._own_random.items():
            if flags[index]:
                words[index] = jax.random.key_data(common.draw_key(random))
        self._current = _restart(self._envs, flags, words, self._current, self._params)
        self._ended &= ~flags

    def _final_obs(self, done: np.ndarray) -> np.ndarray:
        """Indexed by environment, so dicts go in an array of objects, as Gymnasium's do."""
        obs = common.on_host(self._current[0])
        if isinstance(obs, np.ndarray):
            return obs
        each = [jax.tree.map(itemgetter(i), obs) if flag else None for i, flag in enumerate(done)]
        return np.array(each, object)

    def _mask_info(self) -> dict[str, Any]:
        mask = self.action_masks().astype(np.int8)
        return _marked({"action_mask": mask}, np.ones(self.num_envs, bool))
