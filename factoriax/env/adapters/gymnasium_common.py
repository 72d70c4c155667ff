"""What the single and the vector Gymnasium environments share."""

import os
import secrets
import warnings
from typing import Any

import gymnasium
import jax
import numpy as np
from jax import Array

from factoriax import Environment, Level, make, make_factory
from factoriax.checks import whole_number
from factoriax.compiling import compiled_method
from factoriax.env import spaces
from factoriax.env.requirements import require
from factoriax.errors import InputError, UnknownNameError

METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 10}

_jax_started_in: set[int] = set()  # the processes that had started JAX when they forked


def _before_fork() -> None:
    devices = jax.config.values["jax_num_cpu_devices"]
    try:
        jax.config.update("jax_num_cpu_devices", devices + 2)  # refused once JAX has started
        jax.config.update("jax_num_cpu_devices", devices)
    except RuntimeError:
        _jax_started_in.add(os.getpid())


if hasattr(os, "register_at_fork"):  # not on Windows
    os.register_at_fork(before=_before_fork)


def refuse_stale_fork() -> None:
    """A fork has none of its parent's threads, and JAX would wait for them for ever."""
    if _jax_started_in - {os.getpid()}:
        raise InputError(
            "This process was forked after JAX had started, so JAX would hang in it. Give make_vec "
            'vector_kwargs={"context": "spawn"}, or leave out vectorization_mode, which is faster.'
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
    return _converted(spaces.space_of(env.shapes()[0], bool(env.view(env.default_params))))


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
    return key, state, (env.observe(state, params), env.action_mask(state, params), outcome)


def on_host(arrays: Any) -> Any:
    return jax.tree.map(np.array, jax.device_get(arrays))
