"""What the single and the vector Gymnasium environments share."""

import dataclasses
import os
import secrets
import warnings
from typing import Any

import gymnasium
import jax
import numpy as np
from gymnasium.envs.registration import EnvSpec
from jax import Array

from factoriax.common import compiling
from factoriax.common.checks import whole_number
from factoriax.common.compiling import compiled_method
from factoriax.common.settings import flatten
from factoriax.errors import InputError, UnknownNameError
from factoriax.game.engine.params import EnvParams
from factoriax.game.env import spaces
from factoriax.game.env.adapters.learners import as_labelled
from factoriax.game.env.base import Environment, observation_space_of, shapes_of
from factoriax.game.env.making import make, make_factory
from factoriax.game.env.requirements import require
from factoriax.game.levels.level import Level

METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 10}


def refuse_stale_fork() -> None:
    compiling.refuse_stale_fork(
        'Give make_vec vector_kwargs={"context": "spawn"}, or leave out vectorization_mode, which '
        "is faster."
    )


class OwnSeed:
    """Each copy of a Gymnasium environment that was never seeded goes on with a seed of its own."""

    _seeded = False

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        self._seeded |= seed is not None
        return super().reset(seed=seed, options=options)  # type: ignore[misc]

    def __setstate__(self: Any, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if not self._seeded and self.np_random_seed != -1:  # by -1, `np_random` was assigned
            super().reset(seed=secrets.randbits(128))  # type: ignore[misc]


class SpecWithLimit:
    """Its spec states the time limit, as that of one of Gymnasium's own does."""

    params: Any
    _spec: EnvSpec | None = None

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        if spec and spec.max_episode_steps is None and isinstance(self.params, EnvParams):
            spec = dataclasses.replace(spec, max_episode_steps=int(self.params.max_timesteps))
        self._spec = spec


def require_reset(current: Any) -> None:
    if current is None:
        raise gymnasium.error.ResetNeeded("No episode has begun. Call reset first.")


def build(level: Any, **options: Any) -> Environment[Any, Any]:
    """Return a level's environment, or the one that is given."""
    if isinstance(level, Level | str | os.PathLike):
        maker: Any = make_factory if options.keys() & {"mode", "missing", "tasks"} else make
        level, _ = maker(level, **options)
    elif options:
        raise InputError(f"{level.name} is an environment already, and takes no {min(options)}.")
    require("gymnasium", level)
    return level


def limited(params: Any, render_mode: str | None, max_episode_steps: int | None) -> Any:
    if render_mode not in (None, *METADATA["render_modes"]):
        raise UnknownNameError.among("render_mode", render_mode, METADATA["render_modes"])
    if max_episode_steps in (None, -1):  # by -1, Gymnasium means no limit of its own
        return params
    if not hasattr(params, "max_timesteps"):
        raise InputError("max_episode_steps is for Factoriax's levels, and no other game.")
    limit = whole_number(max_episode_steps, "max_episode_steps", 1, 2**31 - 1)
    return params.replace(max_timesteps=np.int32(limit))


def warn_of_unused(options: dict[str, Any] | None, *used: str) -> None:
    if unused := [name for name in options or () if name not in used]:
        warnings.warn(f"reset ignores the options {unused}.", stacklevel=3)


def observation_space(env: Environment[Any, Any]) -> gymnasium.Space[Any]:
    """`env.observation_space` may import gymnax, after which no worker could be forked."""
    return _converted(observation_space_of(env))


def _converted(space: spaces.Box | spaces.Dict) -> gymnasium.Space[Any]:
    if isinstance(space, spaces.Dict):
        return gymnasium.spaces.Dict({key: _converted(part) for key, part in space.spaces.items()})
    return gymnasium.spaces.Box(space.low, space.high, space.shape, np.dtype(space.dtype).type)


def draw_seed(random: np.random.Generator) -> np.uint32:
    return np.uint32(random.integers(2**32))


def draw_key(random: np.random.Generator) -> Array:
    return jax.random.key(int(draw_seed(random)))


@compiled_method
def advance(env: Environment[Any, Any], key: Array, state: Any, action: Any, params: Any) -> Any:
    """Return the next key and state, and all that the host needs of a step."""
    key = jax.random.fold_in(key, 2**32 - 1)  # which no split of it gives
    state, outcome = env.advance(key, state, action, params)
    seen = env.observe(state, params), env.action_mask(state, params)
    return key, state, (*seen, as_labelled(outcome, params))


def blank_info(env: Environment[Any, Any], params: Any) -> dict[str, np.ndarray]:
    """Return zeros for each entry of a step's info. Recorders need a reset to have them too."""
    key = jax.eval_shape(lambda: jax.random.key(0))
    action = np.zeros(env.action_shape, np.int32)
    *_, (_, _, outcome) = advance.eval_shape(env, key, shapes_of(env, params)[1], action, params)
    entries = flatten(outcome.info, separator="/").items()
    return {name: np.zeros(like.shape, like.dtype) for name, like in entries}


def on_host(arrays: Any) -> Any:
    return jax.tree.map(np.array, jax.device_get(arrays))
