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

from factoriax.game.engine.kernel.building import has_kernel
from factoriax.trainer.host.hardware import describe_hardware
from measuring.busy_factory import BUSY_CHUNKS, factory_lists
from measuring.commands import ENDLESS, for_seconds, steady_rate, train_command, watch, with_cache
from measuring.results import results_writer
from measuring.workers import alternate, reference_flags, variables, worker

ROOT = Path(__file__).resolve().parents[1]
REPEATS, TRAINING_SECONDS = 3, 3
_STEPS_PER_ROW = {"cpu": 2**12, "gpu": 2**22}
_SMALL = ["total_steps=8192", "eval.episodes=4"]


def conforms(small: bool) -> bool:
    tests = [sys.executable, "-m", "pytest", "-q", "tests/engine/test_conformance.py"]
    chosen = ["-k", "books or Mining"] if small else ["-n=4"]
    return subprocess.run([*tests, *chosen], cwd=ROOT).returncode == 0


def metrics_of_a_run(small: bool) -> bytes:
    """With a compile of its own, since XLA may choose other kernels each time."""
    with tempfile.TemporaryDirectory() as folder:
        run = ["wandb.mode=disabled", "replay.enabled=false", *(_SMALL if small else ())]
        own, cache = str(Path(folder, "run")), with_cache(Path(folder, "cache"))
        watch(train_command(run, own), own, {**variables(), **cache})
        return Path(own, "metrics.jsonl").read_bytes()


def steps(reference: str, request: dict[str, Any]) -> dict[str, Any]:
    with worker() as ours, worker(reference, reference_flags()) as theirs:
        sides = {"ours": (ours, ours.ask(**request)), "reference": (theirs, theirs.ask(**request))}
        return alternate(sides, REPEATS)


def training(*overrides: str) -> float | None:
    run = [*overrides, *ENDLESS, f"log.every_steps={_STEPS_PER_ROW[jax.default_backend()]}"]
    with tempfile.TemporaryDirectory() as folder:
        command = train_command(run, folder)
        return steady_rate(watch(command, folder, variables(), for_seconds(TRAINING_SECONDS)).rows)


def measured(reference: str, small: bool) -> Iterator[tuple[str, Any]]:
    yield "kernel_passes_its_check", has_kernel(jax.default_backend())
    yield "conforms", conforms(small)
    yield "one_seed_one_result", metrics_of_a_run(small) == metrics_of_a_run(small)
    batch = 4 if small else 4096
    busy = {"case": "busy", "factory": factory_lists(16), "chunks": BUSY_CHUNKS, "batch": batch}
    yield "busy 16x16", steps(reference, busy)
    if not small:
        fresh = {"case": "fresh", "level": "EasyRocket-v1", "chunks": 1, "batch": batch}
        yield "EasyRocket-v1", steps(reference, fresh)
    others = ["agent.num_envs=2048", "agent.num_envs=32768", "agent.dtype=float32"]
    runs = [["level=easy_rocket"], ["level=rocket"], ["level=factory_assemble"]]
    runs += [["level=easy_rocket", other] for other in others]
    for run in runs[: 1 if small else None]:
        yield f"training steps/s, {' '.join(run)}", training(*run)


def main(reference: str, out: str) -> None:
    began, save = time.monotonic(), results_writer(Path(out), "hardware")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the processes share the card
    on_cpu = jax.default_backend() == "cpu"
    if on_cpu and os.environ.get("JAX_PLATFORMS") != "cpu":
        sys.exit("JAX finds no GPU. To try this on the CPU, set JAX_PLATFORMS=cpu.")
    results: dict[str, Any] = {"format_version": 3, "hardware": describe_hardware(1)}
    for name, found in measured(reference, on_cpu):
        print(f"{name}: {found}", flush=True)
        results |= {name: found, "seconds": time.monotonic() - began}
        save(results)
    checks = "kernel_passes_its_check", "conforms", "one_seed_one_result"
    sys.exit(not all(results[name] for name in checks))


if __name__ == "__main__":
    main(*sys.argv[1:])
