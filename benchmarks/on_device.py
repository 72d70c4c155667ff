"""What `on_gpu.sh` runs: `python on_device.py REFERENCE_PYTHON FILE`.

Compiling takes most of the time, so everything is built at once. Then the work is timed in turns.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax

from factoriax.host.hardware import cores, describe_hardware
from measuring.busy_factory import BUSY_CHUNKS, factory_lists
from measuring.results import results_writer
from measuring.workers import Worker, alternate, reference_flags, worker

ROOT = Path(__file__).resolve().parents[1]
REPEATS = 3


def conforms() -> bool:
    tests = [sys.executable, "-m", "pytest", "-q", f"-n={min(cores(), 5)}"]
    return subprocess.run([*tests, "tests/engine/test_conformance.py"], cwd=ROOT).returncode == 0


def metrics_of_a_run() -> bytes:
    """With a compile of its own, since XLA may choose other kernels each time."""
    with tempfile.TemporaryDirectory() as folder:
        train = [sys.executable, "-c", "import factoriax, sys; factoriax.train(sys.argv[1:])"]
        settings = ["wandb.mode=disabled", "replay.enabled=false", f"run_dir='{folder}'"]
        fresh = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"}
        subprocess.run([*train, *settings], env=fresh, check=True, stdout=subprocess.DEVNULL)
        return Path(folder, "metrics.jsonl").read_bytes()


def cases(reference: str, scale: int) -> dict[str, dict[str, tuple[Any, dict[str, Any]]]]:
    """By name and side: a worker yet to start, and the work to ask it for."""
    steps: dict[str, dict[str, Any]] = {
        "EasyRocket-v1": {"case": "fresh", "level": "EasyRocket-v1", "chunks": 1},
        "busy 16x16": {"case": "busy", "factory": factory_lists(16), "chunks": BUSY_CHUNKS},
    }
    found = {}
    for name, request in steps.items():
        request["batch"] = 256 * scale
        theirs = worker(reference, reference_flags())
        found[name] = {"ours": (worker(), request), "reference": (theirs, request)}
    for num_envs in (128 * scale, 512 * scale, 2048 * scale):
        for dtype in ("float32", "bfloat16"):
            run = ["level=easy_rocket", f"agent.num_envs={num_envs}", f"agent.dtype={dtype}"]
            request = {
                "case": "updates",
                "overrides": run,
                "count": max(1, 512 * scale // num_envs),
            }
            found[" ".join(run)] = {"ours": (worker(), request)}
    return found


def main(reference: str, out: str) -> None:
    began, save = time.monotonic(), results_writer(Path(out), "conforms")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the workers share the card
    on_cpu = jax.default_backend() == "cpu"
    if on_cpu and os.environ.get("JAX_PLATFORMS") != "cpu":
        sys.exit("JAX finds no GPU. To try this on the CPU, set JAX_PLATFORMS=cpu.")
    results: dict[str, Any] = {"format_version": 1, "hardware": describe_hardware(1)}
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(cores()) as pool:

        def build(side: Any, request: dict[str, Any]) -> tuple[Worker, dict[str, Any]]:
            started = stack.enter_context(side)
            if "missing" in (built := started.ask(**request)):
                sys.exit(f"A worker's environment is not whole: {built['missing']}.")
            return started, built

        checks = pool.submit(conforms), pool.submit(metrics_of_a_run), pool.submit(metrics_of_a_run)
        building = {
            name: {side: pool.submit(build, *work) for side, work in sides.items()}
            for name, sides in cases(reference, 1 if on_cpu else 16).items()
        }
        pool.shutdown()
        results["conforms"] = checks[0].result()
        results["one_seed_one_result"] = checks[1].result() == checks[2].result()
        for name, sides in building.items():
            results[name] = alternate({side: s.result() for side, s in sides.items()}, REPEATS)
            print(f"{name}: {results[name]['ours']['steps_per_second']['median']:,.0f} steps/s")
            results["seconds"] = time.monotonic() - began
            save(results)
    print({key: results[key] for key in ("conforms", "one_seed_one_result", "seconds")})
    sys.exit(not (results["conforms"] and results["one_seed_one_result"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
