"""The benchmark's work on this release or another, through its public names."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np

from factoriax import LEVELS, FactoriaxEnv, Level, SkillEnv, VectorEnv
from factoriax.engine import EnvParams, from_arrays, tick
from factoriax.factories import frozen_tasks, score_blueprints
from measuring.serving import CHUNK, Batch, Work, random_play, serve


def factory_level(arrays: dict[str, np.ndarray]) -> Level:
    """EasyRocket's achievements, reward and view, with Rocket's recipes, on this factory."""
    params = EnvParams.create("rocket", 2000, int(np.count_nonzero(arrays["machine"])))
    return dataclasses.replace(
        LEVELS["easy_rocket"], generate=lambda _: from_arrays(arrays), params=params
    )


def _play(env: Any, batch: int, chunks: int) -> Work:
    def build(size: int) -> Batch:
        envs = VectorEnv(env, size)
        return envs.reset(jax.random.key(0)), envs.step

    return random_play(build, env.num_actions, batch, chunks)


def fresh(level: str, batch: int, chunks: int) -> Work:
    return _play(FactoriaxEnv(level), batch, chunks)


def busy(factory: dict[str, Any], batch: int, chunks: int, observation: str | None = None) -> Work:
    level = factory_level({name: np.array(plane) for name, plane in factory.items()})
    return _play(FactoriaxEnv(level, obs=observation), batch, chunks)


def skills(level: str, batch: int, chunks: int) -> Work:
    return _play(SkillEnv(FactoriaxEnv(level)), batch, chunks)


def scores(level: str, copies: int) -> Work:
    """Of the test tasks' own solutions."""
    tasks = frozen_tasks(level)
    tasks = tasks.at(np.tile(np.arange(len(tasks.item)), copies))
    mean = float(score_blueprints(level, tasks, tasks.solution).mean())
    run = functools.partial(score_blueprints, level, tasks, tasks.solution)
    return Work(len(tasks.item), run, {"mean_score": mean})


def ticks(level: str, batch: int) -> Work:
    """Of different lines, which have all begun to work. It runs on one device."""
    tasks, params = frozen_tasks(level).at(np.arange(batch)), EnvParams.create("base")
    step = jax.vmap(lambda state: tick(state, 0, params))
    run = jax.jit(lambda states: jax.lax.fori_loop(0, CHUNK, lambda _, now: step(now), states))
    working = run(jax.jit(jax.vmap(lambda task: task.world(task.solution)))(tasks))
    return Work(CHUNK * batch, lambda: jax.block_until_ready(run(working)), {})


def compiles(level: str, batch: int) -> Work:
    """Tracing and compiling `VectorEnv.step`, from nothing."""
    envs, key = VectorEnv(FactoriaxEnv(level), batch), jax.random.key(0)
    arguments = key, jax.eval_shape(envs.reset, key)[1], np.zeros(batch, np.int32)

    def anew() -> None:
        jax.clear_caches()
        jax.jit(envs.step).lower(*arguments).compile()

    return Work(1, anew, {})


def matrices(side: int) -> Work:
    """A product of float32 matrices. Its steps are floating-point operations."""
    matrix, multiply = jax.numpy.ones((side, side)), jax.jit(jax.numpy.matmul)
    multiply(matrix, matrix).block_until_ready()
    return Work(2 * side**3, lambda: multiply(matrix, matrix).block_until_ready(), {})


if __name__ == "__main__":
    serve(
        {case.__name__: case for case in (fresh, busy, skills, scores, ticks, compiles, matrices)}
    )
