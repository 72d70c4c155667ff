"""Worker processes, and timing them in turn so that both sides meet the same machine."""

import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from factoriax.trainer.host.hardware import cores
from factoriax.trainer.host.process import RunError

BENCH = Path(__file__).parents[1]


class Worker:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._process = process

    def ask(self, **request: Any) -> dict[str, Any]:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        with contextlib.suppress(BrokenPipeError):  # it has stopped, which the next lines say
            os.write(self._process.stdin.fileno(), f"{json.dumps(request)}\n".encode())
        line = self._process.stdout.readline()
        if not line:
            raise RunError("A benchmark worker stopped. Its own error is above.")
        answer: dict[str, Any] = json.loads(line)
        return answer


def reference_flags() -> str:
    """Its best: on a CPU, fusion makes XLA work its chained gathers out again."""
    return "--xla_disable_hlo_passes=fusion" if jax.default_backend() == "cpu" else ""


def module_command(module: str, python: str | None = None) -> list[str]:
    """Runs a module of this package from `BENCH`, with our interpreter or another."""
    if python is None:
        return [sys.executable, "-m", f"measuring.{module}"]
    # -E keeps our package, which has the reference's name, off its path.
    return [str(Path(shutil.which(python) or python).absolute()), "-E", "-m", f"measuring.{module}"]


def variables(xla_flags: str = "") -> dict[str, str]:
    """Of a process that compiles afresh, has a device for each core and shares an accelerator."""
    return {
        "JAX_NUM_CPU_DEVICES": str(cores()),
        "JAX_ENABLE_COMPILATION_CACHE": "false",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "XLA_FLAGS": f"{os.environ.get('XLA_FLAGS', '')} {xla_flags}".strip(),
    }


@contextlib.contextmanager
def worker(python: str | None = None, xla_flags: str = "", **more: str) -> Iterator[Worker]:
    """Ours, or with another interpreter, one for the libraries that it has."""
    command = module_command("libraries" if python else "release", python)
    environment, pipe = os.environ | variables(xla_flags) | more, subprocess.PIPE
    with subprocess.Popen(
        command, cwd=BENCH, env=environment, stdin=pipe, stdout=pipe, text=True
    ) as process:
        yield Worker(process)


def spread(values: Sequence[float]) -> dict[str, float]:
    return {"median": statistics.median(values), "min": min(values), "max": max(values)}


def alternate(sides: Mapping[str, tuple[Worker, dict[str, Any]]], repeats: int) -> dict[str, Any]:
    """Each side is a worker and what it said of the work that it built. Ours comes first."""
    rounds = [{name: side.ask() for name, (side, _) in sides.items()} for _ in range(repeats)]
    found: dict[str, Any] = {}
    rates = {name: [sides[name][1]["steps"] / r[name]["seconds"] for r in rounds] for name in sides}
    for name, (_, facts) in sides.items():
        found[name] = {**facts, "steps_per_second": spread(rates[name])}
    if "reference" in sides:
        found["ratio"] = spread(
            [a / b for a, b in zip(rates["ours"], rates["reference"], strict=True)]
        )
    return found
