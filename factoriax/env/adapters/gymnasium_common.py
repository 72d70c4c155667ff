"""What the single and the vector Gymnasium environments share."""

import os
import secrets
import warnings
from typing import Any

import gymnasium
import jax
import numpy as np
from jax import Array
from jax._src.xla_bridge import backends_are_initialized

from factoriax import FactoriaxEnv, Level, make
from factoriax.checks import whole_number
from factoriax.engine import EnvParams
from factoriax.env import spaces
from factoriax.errors import InputError, UnknownNameError
from factoriax.settings import flatten

METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 10}

_jax_started_in: list[int] = []  # the process that had started JAX when it forked


def _before_fork() -> None:
    if backends_are_initialized() and not _jax_started_in:
        _jax_started_in.append(os.getpid())


if hasattr(os, "register_at_fork"):  # not on Windows
    os.register_at_fork(before=_before_fork)


def refuse_stale_fork() -> None:
    """A fork has none of its parent's threads, and JAX would wait for them for ever."""
    if _jax_started_in not in ([], [os.getpid()]):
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


def needs_a_team(level: Level) -> bool:
    return (level.players or 1) > 1


def build(
    level: Level | str, render_mode: str | None, max_episode_steps: int | None, **options: Any
) -> tuple[FactoriaxEnv, EnvParams]:
    env, params = make(level, **options)
    if not (env.level and not env.action_shape):
        raise InputError("Gymnasium takes one player, and no factory level. Use factoriax.make.")
    if needs_a_team(env.level):
        raise InputError(
            f"{env.name} is for {env.level.players} players, and Gymnasium takes one. Use "
            "PettingZoo: factoriax.env.adapters.pettingzoo.parallel_env."
        )
    return env, limited(params, render_mode, max_episode_steps)


def limited(params: EnvParams, render_mode: str | None, max_episode_steps: int | None) -> EnvParams:
    if render_mode not in (None, *METADATA["render_modes"]):
        raise UnknownNameError.among("render_mode", render_mode, METADATA["render_modes"])
    if max_episode_steps in (None, -1):  # by -1, Gymnasium means no limit of its own
        return params
    limit = whole_number(max_episode_steps, "max_episode_steps", 1, 2**31 - 1)
    return params.replace(max_timesteps=np.int32(limit))


def warn_of_unused(options: dict[str, Any] | None, *used: str) -> None:
    if unused := [name for name in options or () if name not in used]:
        warnings.warn(f"reset ignores the options {unused}.", stacklevel=3)


def converted(space: spaces.Box | spaces.Dict) -> gymnasium.Space[Any]:
    if isinstance(space, spaces.Dict):
        return gymnasium.spaces.Dict({name: converted(part) for name, part in space.spaces.items()})
    return gymnasium.spaces.Box(space.low, space.high, space.shape, np.dtype(space.dtype).type)


def draw_key(random: np.random.Generator) -> Array:
    return jax.random.key(int(random.integers(2**32)))


def on_host(arrays: Any) -> Any:
    return jax.tree.map(np.array, arrays)


def plain(info: dict[str, Any]) -> dict[str, Any]:
    return {key: np.array(value) for key, value in flatten(info, separator="/").items()}
