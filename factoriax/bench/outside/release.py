"""The benchmark's work on any release of this project, through its public names."""

import dataclasses
from typing import Any

import jax
import numpy as np

from factoriax import LEVELS, FactoriaxEnv, Level, VectorEnv
from factoriax.engine import EnvParams, from_arrays

from .serving import Batch, Work, random_play, serve


def factory_level(arrays: dict[str, np.ndarray]) -> Level:
    """EasyRocket's achievements, reward and view, with Rocket's recipes, on this factory."""
    params = EnvParams.create("rocket", 2000, int(np.count_nonzero(arrays["machine"])))
    return dataclasses.replace(
        LEVELS["easy_rocket"], generate=lambda _: from_arrays(arrays), params=params
    )


def _play(env: FactoriaxEnv, batch: int, chunks: int) -> Work:
    def build(size: int) -> Batch:
        envs = VectorEnv(env, size)
        return envs.reset(jax.random.key(0)), envs.step

    return random_play(build, env.num_actions, batch, chunks)


def fresh(level: str, batch: int, chunks: int) -> Work:
    return _play(FactoriaxEnv(level), batch, chunks)


def busy(factory: dict[str, Any], batch: int, chunks: int, observation: str | None = None) -> Work:
    level = factory_level({name: np.array(plane) for name, plane in factory.items()})
    return _play(FactoriaxEnv(level, obs=observation), batch, chunks)


if __name__ == "__main__":
    serve({case.__name__: case for case in (fresh, busy)})
