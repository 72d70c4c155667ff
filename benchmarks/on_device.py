"""What `on_gpu.sh` runs: `python on_device.py REFERENCE_PYTHON FILE`.

On a CPU it only tries itself out, so it takes fewer cases and small sizes.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

from factoriax.host.hardware import describe_hardware
from measuring.busy_factory import BUSY_CHUNKS, factory_lists
from measuring.commands import ENDLESS, for_seconds, steady_rate, train_command, watch
from measuring.results import results_writer
from measuring.workers import alternate, reference_flags, variables, worker

ROOT = Path(__file__).resolve().parents[1]
REPEATS, TRAINING_SECONDS = 3, 3
_SMALL = ["total_steps=8192", "eval.episodes=4"]


def conforms(small: bool) -> bool:
    tests = [sys.executable, "-m", "pytest", "-q", "tests/engine/test_conformance.py"]
    chosen = ["-k", "books or Mining"] if small else ["-n=4"]
    return subprocess.run([*tests, *chosen], cwd=ROOT).returncode == 0


def metrics_of_a_run(small: bool) -> bytes:
    """With a compile of its own, since XLA may choose other kernels each time."""
    with tempfile.TemporaryDirectory() as folder:
        run = ["wandb.mode=disabled", "replay.enabled=false", *(_SMALL if small else ())]
        watch(train_command(run, folder), folder, variables(os.environ["ONE_RESULT_FLAGS"]))
        return Path(folder, "metrics.jsonl").read_bytes()


def steps(reference: str, request: dict[str, Any]) -> dict[str, Any]:
    with worker() as ours, worker(reference, reference_flags()) as theirs:
        sides = {"ours": (ours, ours.ask(**request)), "reference": (theirs, theirs.ask(**request))}
        return alternate(sides, REPEATS)


def training(num_envs: int, dtype: str) -> float | None:
    run = ["level=easy_rocket", f"agent.num_envs={num_envs}", f"agent.dtype={dtype}", *ENDLESS]
    with tempfile.TemporaryDirectory() as folder:
        command = train_command([*run, f"log.every_steps={128 * num_envs}"], folder)
        return steady_rate(watch(command, folder, variables(), for_seconds(TRAINING_SECONDS)).rows)


def measured(reference: str, small: bool) -> Iterator[tuple[str, Any]]:
    yield "conforms", conforms(small)
    yield "one_seed_one_result", metrics_of_a_run(small) == metrics_of_a_run(small)
    batch = 4 if small else 4096
    busy = {"case": "busy", "factory": factory_lists(16), "chunks": BUSY_CHUNKS, "batch": batch}
    yield "busy 16x16", steps(reference, busy)
    if not small:
        fresh = {"case": "fresh", "level": "EasyRocket-v1", "chunks": 1, "batch": batch}
        yield "EasyRocket-v1", steps(reference, fresh)
    for num_envs in (32,) if small else (2048, 8192, 32768):
        for dtype in ("bfloat16",) if small else ("float32", "bfloat16"):
            yield f"training steps/s, {num_envs} environments, {dtype}", training(num_envs, dtype)


def main(reference: str, out: str) -> None:
    began, save = time.monotonic(), results_writer(Path(out), "conforms")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the processes share the card
    on_cpu = jax.default_backend() == "cpu"
    if on_cpu and os.environ.get("JAX_PLATFORMS") != "cpu":
        sys.exit("JAX finds no GPU. To try this on the CPU, set JAX_PLATFORMS=cpu.")
    results: dict[str, Any] = {"format_version": 2, "hardware": describe_hardware(1)}
    for name, found in measured(reference, on_cpu):
        print(f"{name}: {found}", flush=True)
        results |= {name: found, "seconds": time.monotonic() - began}
        save(results)
    sys.exit(not (results["conforms"] and results["one_seed_one_result"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
