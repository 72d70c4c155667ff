"""`factoriax bench`: how fast this machine steps the environments, and trains."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
from jax import Array
from jax.sharding import Mesh, PartitionSpec

from factoriax.common.checks import whole_number
from factoriax.common.output_files import Kind, check_output, write_outputs
from factoriax.errors import InputError
from factoriax.game.env.making import make
from factoriax.game.env.vector import VectorEnv
from factoriax.trainer.host.hardware import describe_hardware, prepare_devices
from factoriax.trainer.host.process import RunError

Measured = Iterator[tuple[str, dict[str, Any]]]

FORMAT_VERSION = 2
PARTS = ("steps", "scaling", "training", "commands")
_RESULTS = Kind.starting(
    "a benchmark's results",
    rb'{\s*"format_version": \d+,\s*"hardware": {[^}]*},\s*"versions": {[^}]*},\s*"batch"',
)
_STEPS = 1000  # of each episode in a round


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "To compare with other libraries, run benchmarks/against_reference.sh."
    parser.add_argument(
        "--only", nargs="+", choices=PARTS, default=PARTS, help="the file's others stay"
    )
    parser.add_argument("--batch", type=int, help="default: 256 on a CPU, else 4096")
    parser.add_argument("--repeats", type=int, default=3, help="rounds of steps; default: 3")
    parser.add_argument("--out", type=Path, default=Path("bench.json"), metavar="FILE")


def _random_play(level: str, batch: int, repeats: int) -> dict[str, Any]:
    """The median speed under random actions, with the batch split over the devices."""
    count = max(n for n in range(1, jax.local_device_count() + 1) if batch % n == 0)
    envs = VectorEnv(make(level)[0], batch // count)

    def step(current: Any, keys: Array) -> tuple[Any, Array]:
        actions = jax.random.randint(keys[0], (envs.num_envs,), 0, envs.env.num_actions)
        obs, states, reward, *_ = envs.step(keys[1], current[1], actions)
        return (obs, states), reward.sum()  # both are kept, so that neither is skipped

    def play(keys: Array) -> Any:
        return jax.lax.scan(step, envs.reset(keys[0]), jax.random.split(keys[0], (_STEPS, 2)))

    mesh, split = Mesh(jax.local_devices()[:count], ("device",)), PartitionSpec("device")
    spread = jax.shard_map(play, mesh=mesh, in_specs=split, out_specs=split, check_vma=False)
    keys = jax.random.split(jax.random.key(0), count)
    program, rates = jax.jit(spread).lower(keys).compile(), []
    for _ in range(repeats):
        began = time.perf_counter()
        jax.block_until_ready(program(keys))
        rates.append(_STEPS * batch / (time.perf_counter() - began))
    return {"steps_per_second": statistics.median(rates)}


def _command(*overrides: str, cache: str) -> dict[str, Any]:
    """One training command, from the start of its process to its exit."""
    variables = os.environ | {"XDG_CACHE_HOME": cache, "JAX_COMPILATION_CACHE_DIR": cache}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", "from factoriax.trainer.command.train import main; main()"]
        command += [*overrides, "wandb.mode=offline", f"run_dir='{folder}'"]
        began = time.perf_counter()
        done = subprocess.run(command, env=variables, capture_output=True, errors="replace")
        seconds = time.perf_counter() - began
        if done.returncode:
            raise RunError(f"Training failed:\n{done.stderr}")
        summary = json.loads(Path(folder, "summary.json").read_bytes())
    return {"steps_per_second": summary["steps_per_second"], "seconds": seconds}


def _measure(part: str, batch: int, repeats: int) -> Measured:
    if part == "steps":
        for level in ("Mining-v1", "EasyRocket-v1", "Rocket-v1"):
            yield level, _random_play(level, batch, repeats)
    elif part == "scaling":
        for size in (max(batch // 16, 1), batch, 16 * batch):
            yield f"EasyRocket-v1, batch {size}", _random_play("EasyRocket-v1", size, repeats)
    else:
        plain = ("level=easy_rocket", "total_steps=6e5", "eval.episodes=32", "replay.enabled=false")
        readme = ("level=fill_pallet", "reward=dense")
        runs: dict[str, dict[str, tuple[str, ...]]] = {
            "training": {agent: (*plain, f"agent={agent}") for agent in ("ppo", "ppo_plain")},
            "commands": {"fill_pallet, cold": readme, "fill_pallet, warm": (*readme, "seed=1")},
        }
        with tempfile.TemporaryDirectory() as cache:
            for name, overrides in runs[part].items():
                yield name, _command(*overrides, cache=cache)


def _with_earlier_parts(results: dict[str, Any], path: Path) -> dict[str, Any]:
    try:
        earlier: dict[str, Any] = json.loads(path.read_bytes())
        if earlier | results == earlier:
            return earlier
    except (ValueError, TypeError):
        pass
    raise InputError(f"{path} holds something other than this machine's benchmark: use --out.")


def run(args: argparse.Namespace) -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # training needs the memory
    if args.out.suffix != ".json":
        raise InputError(f"--out must name a .json file, not {args.out}.")
    check_output(args.out, _RESULTS, new_folders=True)
    repeats = whole_number(args.repeats, "--repeats", 1, 100)
    prepare_devices(None)
    usual_batch = 256 if jax.default_backend() == "cpu" else 4096
    batch = whole_number(usual_batch if args.batch is None else args.batch, "--batch", 1, 2**20)
    results: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "hardware": describe_hardware(jax.device_count()),
        "versions": {name: metadata.version(name) for name in ("jaxlib", "flax", "optax", "numpy")},
        "batch": batch,
        "repeats": repeats,
    }
    if set(args.only) != set(PARTS) and args.out.exists():
        results = _with_earlier_parts(results, args.out)
    for part in args.only:
        results[part] = {}
        for name, found in _measure(part, batch, repeats):
            results[part][name] = found
            whole = f", {found['seconds']:.0f} s in all" if "seconds" in found else ""
            print(f"{part}, {name}: {found['steps_per_second']:,.0f} steps/s{whole}", flush=True)
        so_far = f"{json.dumps(results, indent=1)}\n".encode()  # a stop loses one part
        write_outputs({args.out: (_RESULTS, so_far)}, new_folders=True)
    print(f"Saved {args.out}")
