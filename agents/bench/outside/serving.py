"""A worker that builds a piece of work on request, then times it as often as it is asked."""

import json
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
from jax import Array

CHUNK = 100  # steps in one compiled call


class Work(NamedTuple):
    """Each part returns once its result is there. `facts` are reported as they are."""

    steps: int
    parts: Mapping[str, Callable[[], object]]
    facts: Mapping[str, Any]


def compiled(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The program, and the seconds that tracing and compiling it took."""
    began = time.perf_counter()
    return jax.jit(function).lower(*arguments).compile(), time.perf_counter() - began


def random_play(
    start: tuple[Any, Any],
    step: Callable[[Array, Any, Array], tuple[Any, Any, Array]],
    num_actions: int,
    batch: int,
    chunks: int,
) -> Work:
    """Uniformly random actions from a batch's `(obs, state)`. `step` gives those and the reward.

    The observation is carried from step to step and the rewards are summed, so neither is skipped.
    """

    def chunk(current: tuple[Any, Any], index: int) -> tuple[Any, Array]:
        def one_step(current: tuple[Any, Any], chance: tuple[Array, Array]) -> tuple[Any, Array]:
            obs, state, reward = step(chance[0], current[1], chance[1])
            return (obs, state), reward.sum()

        keys = jax.random.split(jax.random.key(index), CHUNK + 1)
        actions = jax.random.randint(keys[0], (CHUNK, batch), 0, num_actions)
        return jax.lax.scan(one_step, current, (keys[1:], actions))

    program, seconds = compiled(chunk, start, 0)

    def play() -> Any:
        current, total = start, 0.0
        for index in range(chunks):
            current, rewards = program(current, index)
            total += float(rewards.sum())
        return jax.block_until_ready(current), total

    (_, state), total = play()
    size = sum(leaf.nbytes for leaf in jax.tree.leaves(state)) // batch
    facts = {"compile_seconds": seconds, "state_bytes": size, "reward": total}
    return Work(CHUNK * chunks * batch, {"all": play}, facts)


def serve(cases: Mapping[str, Callable[..., Work]]) -> None:
    """Answers each line of JSON with one: `{"case": ...}` builds, and `{}` times every part."""
    answers, sys.stdout = sys.stdout, sys.stderr  # libraries print too
    for line in sys.stdin:
        request = json.loads(line)
        answer: dict[str, Any] = {}
        if request:
            try:
                work = cases[request.pop("case")](**request)
                answer = {"steps": work.steps, "jax": jax.__version__, **work.facts}
            except ModuleNotFoundError as error:
                answer = {"missing": str(error)}
        else:
            for name, part in work.parts.items():
                began = time.perf_counter()
                part()
                answer[name] = time.perf_counter() - began
        print(json.dumps(answer), file=answers, flush=True)
