"""Timing the training command from outside, as a user meets it."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from factoriax.config.loading import load_config
from factoriax.host.process import RunError
from measuring.workers import spread

README_RUN = ["level=fill_pallet", "reward=dense"]
_SOLVE = {"fill_pallet": README_RUN, "mining": ["level=mining"]}
_TRAIN = (
    "from importlib.metadata import distribution as d; "
    "d('factoriax-train').entry_points['factoriax-train'].load()()"
)


def timed(overrides: list[str], cache: Path, package: Path | None = None) -> dict[str, Any]:
    """From the start of the process to its first row of metrics, and to its exit.

    `package` is a folder that holds another installation to run.
    """
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryFile("w+", encoding="utf-8") as log,
    ):
        command = [
            sys.executable,
            "-c",
            _TRAIN,
            *overrides,
            "wandb.mode=offline",
            f"run_dir='{folder}'",
        ]
        environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
        environment |= {"PYTHONPATH": str(package)} if package else {}
        environment.pop("JAX_COMPILATION_CACHE_DIR", None)
        metrics, first, peak, began = Path(folder, "metrics.jsonl"), None, 0, time.perf_counter()
        with subprocess.Popen(
            command, cwd=package, env=environment, stdout=log, stderr=log
        ) as process:
            while process.poll() is None:
                if first is None and metrics.exists() and metrics.stat().st_size:
                    first = time.perf_counter() - began
                with contextlib.suppress(psutil.NoSuchProcess):
                    peak = max(peak, psutil.Process(process.pid).memory_info().rss)
                time.sleep(0.05)
        seconds = time.perf_counter() - began
        if process.returncode:
            log.seek(0)
            raise RunError(f"Training failed:\n{log.read()}")
        summary = json.loads(Path(folder, "summary.json").read_bytes())
    return {
        "first_row_seconds": first,
        "seconds": seconds,
        "peak_bytes": peak,
        "env_steps": summary["env_steps"],
        "steps_per_second": summary["steps_per_second"],
        **{key: summary["eval"][key] for key in ("score", "success_rate")},
    }


def time_commands(repeats: int) -> dict[str, Any]:
    """Each level with an empty compile cache, then `fill_pallet` with a warm one, for several
    seeds, and for ten times its budget. Its rows of metrics come after every update.
    """
    with tempfile.TemporaryDirectory() as caches:
        found = {f"{name}, cold": timed(_SOLVE[name], Path(caches, name)) for name in _SOLVE}
        usual, cache = _SOLVE["fill_pallet"], Path(caches, "fill_pallet")
        warm = [timed([*usual, f"seed={seed}"], cache) for seed in range(1, 1 + repeats)]
        found["fill_pallet, warm"] = {
            **{key: spread([run[key] for run in warm])["median"] for key in warm[0]},
            "runs": warm,
        }
        longer = f"total_steps={10 * load_config(usual).total_steps}"
        found["fill_pallet, warm, ten times as long"] = timed([*usual, longer], cache)
    return found
