"""A worker that builds a piece of work on request, then times it as often as it is asked."""

import json
import math
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

CHUNK = 100  # steps in one compiled call
CORE = "core"
SPLIT, WHOLE = PartitionSpec(CORE), PartitionSpec()

# The first `(obs, state)`, and `step(key, state, actions)`, which adds the reward and `done`.
Batch = tuple[tuple[Any, Any], Callable[[Array, Any, Array], tuple[Any, ...]]]


class Work(NamedTuple):
    """`run` returns once its result is there. `facts` are reported as they are."""

    steps: int
    run: Callable[[], object]
    facts: Mapping[str, Any]


def compiled(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The program, and the seconds that tracing and compiling it took."""
    began = time.perf_counter()
    return jax.jit(function).lower(*arguments).compile(), time.perf_counter() - began


def over_cores(build: Callable[[int], Batch], batch: int) -> tuple[Mesh, Batch]:
    """A CPU's devices each play a share of the batch, which `build` gets the size of."""
    count = math.gcd(batch, jax.local_device_count()) if jax.default_backend() == "cpu" else 1
    mesh = Mesh(jax.local_devices()[:count], (CORE,))
    share, step = build(batch // count)
    copies = jax.tree.map(lambda leaf: jnp.concatenate([leaf] * count), share)
    return mesh, (jax.device_put(copies, NamedSharding(mesh, SPLIT)), step)


def core_key(index: int) -> Array:
    """Another for each index and device."""
    return jax.random.key(index * jax.lax.axis_size(CORE) + jax.lax.axis_index(CORE))


def random_play(build: Callable[[int], Batch], num_actions: int, batch: int, chunks: int) -> Work:
    """Uniformly random actions.

    The observation is carried from step to step and the rewards are summed, so neither is skipped.
    """
    mesh, (start, step) = over_cores(build, batch)
    count = mesh.size

    def chunk(current: tuple[Any, Any], index: int) -> tuple[Any, Array]:
        def one_step(current: tuple[Any, Any], drawn: tuple[Array, Array]) -> tuple[Any, Array]:
            obs, state, reward, *_ = step(drawn[0], current[1], drawn[1])
            return (obs, state), reward.sum()

        keys = jax.random.split(core_key(index), CHUNK + 1)
        actions = jax.random.randint(keys[0], (CHUNK, batch // count), 0, num_actions)
        return jax.lax.scan(one_step, current, (keys[1:], actions))

    spread = jax.shard_map(
        chunk, mesh=mesh, in_specs=(SPLIT, WHOLE), out_specs=SPLIT, check_vma=False
    )
    program, seconds = compiled(spread, start, 0)

    def play() -> Any:
        current, total = start, 0.0
        for index in range(chunks):
            current, rewards = program(current, index)
            total += float(jax.device_get(rewards).sum())
        return jax.block_until_ready(current), total

    (_, state), total = play()
    size = sum(leaf.nbytes for leaf in jax.tree.leaves(state)) // batch
    facts = {"compile_seconds": seconds, "state_bytes": size, "reward": total, "devices": count}
    return Work(CHUNK * chunks * batch, play, facts)


def log_rows(returns: Iterable[float], steps_per_row: int, folder: str) -> None:
    """Appends each mean return to `metrics.jsonl` as it comes, in the form of our own runs."""
    with Path(folder, "metrics.jsonl").open("a", encoding="utf-8") as file:
        for count, value in enumerate(returns, start=1):
            row = {"env_steps": count * steps_per_row, "episode/score": value}
            print(json.dumps(row), file=file, flush=True)


def serve(cases: Mapping[str, Callable[..., Work]]) -> None:
    """Answers each line of JSON with one: `{"case": ...}` builds, and `{}` times the work."""
    answers, sys.stdout = sys.stdout, sys.stderr  # libraries print too
    for line in sys.stdin:
        request = json.loads(line)
        if request:
            work = cases[request.pop("case")](**request)
            answer = {"steps": work.steps, "jax": jax.__version__, **work.facts}
        else:
            began = time.perf_counter()
            work.run()
            answer = {"seconds": time.perf_counter() - began}
        print(json.dumps(answer), file=answers, flush=True)
