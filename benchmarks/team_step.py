"""What a second player adds to a step: `python benchmarks/team_step.py [LEVEL ...]`."""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
from jax import Array

import factoriax
from factoriax.trainer.host.process import use_compile_cache

BATCH, STEPS, ROUNDS = 256, 200, 7


def timer(level: str, players: int | None, views: bool) -> Callable[[], float]:
    """Random actions through `VectorEnv.step`, with every player's reward, and perhaps view."""
    level_env = factoriax.make(level, players=players)[0]
    env = level_env if players else factoriax.FactoriaxEnv(level, num_players=1)
    envs, key = factoriax.VectorEnv(env, BATCH), jax.random.key(0)
    actions = jax.random.randint(key, (STEPS, BATCH, *env.action_space().shape), 0, env.num_actions)

    def step(now: tuple[Any, Any], chance: tuple[Array, Array]) -> tuple[Any, Array]:
        obs, states, reward, *_ = envs.step(chance[0], now[1], chance[1])
        return (obs if views else now[0], states), reward.sum()

    play = jax.jit(lambda start: jax.lax.scan(step, start, (jax.random.split(key, STEPS), actions)))
    jax.block_until_ready(play(start := envs.reset(key)))

    def seconds() -> float:
        began = time.process_time()
        jax.block_until_ready(play(start))
        return time.process_time() - began

    return seconds


if __name__ == "__main__":
    use_compile_cache()
    for name in sys.argv[1:] or ("team_relay", "easy_rocket"):
        for views in (True, False):
            one, two = timer(name, None, views), timer(name, 2, views)
            ratios = sorted(two() / one() for _ in range(ROUNDS))
            spread = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
            print(f"{name}, {'with' if views else 'without'} observations: {spread}")
