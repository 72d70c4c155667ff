"""One compiled batch behind Gymnasium's vector interface, with each of its ways to reset."""

import functools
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

from factoriax.common.checks import whole_number
from factoriax.common.compiling import compiled_method
from factoriax.common.settings import flatten
from factoriax.errors import InputError, UnknownNameError
from factoriax.game.engine.picture.overview import rgb
from factoriax.game.env.adapters import gymnasium_common as common
from factoriax.game.env.adapters.learners import as_labelled, with_discount
from factoriax.game.env.base import Environment, action_number, narrow_params
from factoriax.game.env.vector import VectorEnv, reset_keys
from factoriax.game.levels.level import Level

_Envs = VectorEnv[Any, Any]
_MODES = {mode.value: mode for mode in AutoresetMode}
# What `call` finds on a single environment: methods with a result for each, and shared values.
_OF_EACH = ("action_masks", "render")
_OF_THE_GENERATOR = {"np_random": 0, "np_random_seed": 1}  # their places in what seeding gives
_SHARED = (
    "params",
    "render_mode",
    "metadata",
    "spec",
    "observation_space",
    "action_space",
    *_OF_THE_GENERATOR,
)


@compiled_method
def _advance(envs: _Envs, key: Array, batch: Any, actions: Array, params: Any) -> Any:
    """Return a step with no reset, and the keys that `VectorEnv.step` would restart with."""
    batch, outcome = envs.advance(key, batch, actions, params)
    obs = jax.vmap(envs.env.observe, (0, None))(batch, narrow_params(envs.env, params))
    keys = reset_keys(key, jnp.arange(envs.num_envs))
    return (obs, batch), as_labelled(outcome, params), jax.random.key_data(keys)


@compiled_method
def _restart(envs: _Envs, flags: Array, keys: Array, current: Any, params: Any) -> Any:
    """Return `VectorEnv.restart`, with the raw words of a key for each episode."""
    return envs.restart(lambda rows: jax.random.wrap_key_data(keys[rows]), flags, current, params)


def _marked(info: dict[str, Any], flags: np.ndarray) -> dict[str, Any]:
    """Beside each key, Gymnasium expects `_key`: which environments have it."""
    return info | {f"_{key}": flags.copy() for key in info}


class GymnasiumVectorEnv(
    common.OwnSeed, common.SpecWithLimit, gymnasium.vector.VectorEnv[Any, np.ndarray, np.ndarray]
):
    """One compiled batch of `B` episodes, which acts as Gymnasium's `SyncVectorEnv` does.

    `gymnasium.make_vec("factoriax/<level>-v0", num_envs)` builds one. Arrays are NumPy's, with the
    batch first. Beside each key of an `info`, `_key` says which environments have it.

    Attributes:
        params: The settings, which all the environments share.
        autoreset_mode: When an episode that has ended is reset.
    """

    metadata = {**common.METADATA, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        level: Level | str | Environment[Any, Any],
        num_envs: int,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        *,
        discount: float | None = None,
        **options: Any,
    ) -> None:
        """Build the batch.

        Args:
            level: A level as `factoriax.make` takes it, or an `Environment` for one player.
            num_envs: The number of episodes, `B`.
            render_mode: `"rgb_array"` makes `render` give pictures of the map.
            max_episode_steps: Replaces the level's time limit, for its clock and its rewards too.
            autoreset_mode: Gymnasium's `"NextStep"`, `"SameStep"` or `"Disabled"`. With the first,
                an episode that has ended spends the next step on its reset, and its action is lost.
            discount: Your learner's discount, which the shaped rewards must share.
            **options: Those of `make`, or of `make_factory`. An `Environment` takes none.

        Raises:
            InputError: If an option is unknown or out of range, or the level is for a team.
        """
        mode = getattr(autoreset_mode, "value", autoreset_mode)
        if mode not in _MODES:
            raise UnknownNameError.among("autoreset_mode", mode, _MODES)
        self.autoreset_mode, self.render_mode = _MODES[mode], render_mode
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        env = common.build(level, **options)
        params = with_discount(env.default_params, discount)
        self.params = common.limited(params, render_mode, max_episode_steps)
        self._envs, self.num_envs = VectorEnv(env, num_envs), num_envs
        self.single_observation_space = common.observation_space(env)
        self.single_action_space = gymnasium.spaces.Discrete(env.num_actions)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._current: Any = None  # the observations and the states
        self._ended = np.zeros(num_envs, bool)  # and not yet reset
        self._own_random: dict[int, tuple[np.random.Generator, int]] = {}  # if seeded from a list
        self._attributes: dict[str, tuple[Any, ...]] = {}  # that `set_attr` has added

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """Begin all the episodes, or some of them.

        Args:
            seed: One seed for the batch, or a list with a seed or None for each environment.
            options: `{"reset_mask": bool[B]}` resets only the flagged environments.

        Returns:
            The `[B, ...]` observations, and an `info` in which all but `action_mask` is zero.

        Raises:
            InputError: If the seeds or the mask do not fit, or if the first reset is partial.
        """
        common.refuse_stale_fork()
        common.warn_of_unused(options, "reset_mask")
        flags = self._reset_mask((options or {}).get("reset_mask"))
        if seed is not None:
            self._seed(seed, flags)
        if self._current is None:
            shapes = jax.eval_shape(self._envs.reset, jax.random.key(0), self.params)
            self._current = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
        keys = jax.random.split(common.draw_key(self.np_random), self.num_envs)
        self._restart(flags, jax.random.key_data(keys))
        info = {
            name: np.zeros((self.num_envs, *zeros.shape), zeros.dtype)
            for name, zeros in self._blank_info.items()
        }
        return common.on_host(self._current[0]), _marked(info, flags) | self._mask_info()

    @functools.cached_property
    def _blank_info(self) -> dict[str, np.ndarray]:
        return common.blank_info(self._envs.env, self.params)

    def step(
        self, actions: np.ndarray
    ) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Take one action in every environment, given as `[B]` numbers or a list of names.

        Returns:
            `obs, rewards, terminated, truncated, info`. With `"SameStep"`, the last observation and
            info of an episode that has ended are in `info["final_obs"]` and `info["final_info"]`.

        Raises:
            InputError: If there is not one action for each environment.
            gymnasium.error.ResetNeeded: Before the first `reset`, or after an end if `"Disabled"`.
        """
        common.refuse_stale_fork()
        common.require_reset(self._current)
        if self.autoreset_mode == AutoresetMode.DISABLED and self._ended.any():
            raise gymnasium.error.ResetNeeded(
                'An episode has ended: call reset(options={"reset_mask": terminated | truncated}).'
            )
        actions = np.asarray(action_number(self._envs.env, actions), np.int32)
        if actions.shape != (self.num_envs,):
            raise InputError(f"step takes {self.num_envs} actions, not the shape {actions.shape}.")
        key = common.draw_key(self.np_random)
        self._current, outcome, keys = _advance(
            self._envs, key, self._current[1], actions, self.params
        )
        live = ~self._ended  # the others spend this step on their reset
        reward, terminated, truncated, found = common.on_host(outcome)
        for values in jax.tree.leaves((reward, terminated, truncated, found)):
            values[~live] = 0
        found, done = flatten(found, separator="/"), terminated | truncated
        info = _marked(found, np.ones(self.num_envs, bool))
        self._ended = done.copy()
        if self.autoreset_mode == AutoresetMode.SAME_STEP and done.any():
            ended = _marked(common.on_host(found) | {"action_mask": self._masks()}, done)
            for values in found.values():
                values[done] = 0  # as at any reset
            info |= _marked({"final_obs": self._final_obs(done), "final_info": ended}, done)
            self._restart(done, keys)
        elif not live.all():
            self._restart(~live, keys)
        obs = common.on_host(self._current[0])
        return obs, reward, terminated, truncated, info | self._mask_info()

    def action_masks(self) -> np.ndarray:
        """Return `bool[B, num_actions]`, which is true for each episode's legal actions."""
        common.require_reset(self._current)
        return np.array(self._envs.action_mask(self._current[1], self.params))

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Return a method's result or an attribute for each environment, as in `SyncVectorEnv`."""
        if name in self._attributes:
            each = self._attributes[name]
            return tuple(one(*args, **kwargs) if callable(one) else one for one in each)
        if name in _OF_EACH:
            results = getattr(self, name)(*args, **kwargs)
            return (None,) * self.num_envs if results is None else tuple(results)
        if name in _OF_THE_GENERATOR and len(self._own_random) == self.num_envs:
            return tuple(self._own_random[i][_OF_THE_GENERATOR[name]] for i in range(self.num_envs))
        if name not in _SHARED:
            known = ", ".join([*_OF_EACH, *_SHARED, *self._attributes])
            raise AttributeError(f"The environments of a batch have no {name}. They have {known}.")
        return (
            getattr(self, f"single_{name}" if name.endswith("_space") else name),
        ) * self.num_envs

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Return an attribute's value for each environment, as `call` does."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute to one value, or from a list with a value for each environment."""
        each = tuple(values) if isinstance(values, list | tuple) else (values,) * self.num_envs
        if len(each) != self.num_envs:
            raise InputError(f"set_attr takes one value, or a list of {self.num_envs}.")
        if name not in (*_OF_EACH, *_SHARED):
            self._attributes[name] = each
        elif name in ("params", "render_mode") and all(one is each[0] for one in each):
            setattr(self, name, each[0])
        else:
            raise InputError(
                f'A batch cannot set {name} for each environment. Use vectorization_mode="sync".'
            )

    def render(self) -> Any:
        """Return a picture of each map, or None without a `render_mode`."""
        if self.render_mode is None:
            return None
        common.require_reset(self._current)
        batch = jax.device_get(jax.vmap(self._envs.env.world)(self._current[1]))
        states = (jax.tree.map(itemgetter(index), batch) for index in range(self.num_envs))
        return tuple(rgb(state, recipes=self.params.recipes) for state in states)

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
            index: seeding.np_random(whole_number(one, "A seed", 0, 2**128))
            for index, one in enumerate(seed)
            if flags[index] and one is not None
        }

    def _restart(self, flags: np.ndarray, keys: Array) -> None:
        words = np.array(keys)
        for index, (random, _) in self._own_random.items():
            if flags[index]:
                words[index] = jax.random.key_data(common.draw_key(random))
        self._current = _restart(self._envs, flags, words, self._current, self.params)
        self._ended &= ~flags

    def _final_obs(self, done: np.ndarray) -> np.ndarray:
        """Indexed by environment, so dicts go in an array of objects, as Gymnasium's do."""
        obs = common.on_host(self._current[0])
        if isinstance(obs, np.ndarray):
            return obs
        each = [jax.tree.map(itemgetter(i), obs) if flag else None for i, flag in enumerate(done)]
        return np.array(each, object)

    def _mask_info(self) -> dict[str, Any]:
        return _marked({"action_mask": self._masks()}, np.ones(self.num_envs, bool))

    def _masks(self) -> np.ndarray:
        return self.action_masks().astype(np.int8)
