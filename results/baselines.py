"""Makes the runs of `catalogue.py` that are not yet finished, then the tables and the figures.

    python results/baselines.py [WORD...]

With words, only the commands that contain one of them run, and the other results stay. Runs are
kept in `results/runs/baselines/`, so a stopped one resumes; delete a run's folder to repeat it.
"""

import os
import queue
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from catalogue import COMMANDS

HERE = Path(__file__).resolve().parent
# On one device, a run's results do not depend on the machine's number of cores.
_ALWAYS = ("devices=1", "wandb.mode=disabled", "eval.every_steps=1e12")


def folder_of(command: str) -> Path:
    return HERE / "runs" / "baselines" / re.sub(r"\W+", "-", command.replace("agent.", ""))[:200]


def make(command: str, free_cores: "queue.Queue[int]") -> bool:
    """Runs a command on a core of its own, unless it has finished before."""
    folder = folder_of(command)
    if (folder / "summary.json").exists():
        return True
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "commit").write_bytes(
        subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=HERE)
    )
    core = free_cores.get()
    os.sched_setaffinity(0, {core})  # of this thread, and so of the process that it starts
    arguments = [
        *command.split(),
        *_ALWAYS,
        "replay.enabled=false",
        f"run_dir={folder.relative_to(HERE.parent)}",
    ]
    done = subprocess.run(
        [sys.executable, "train.py", *arguments], cwd=HERE.parent, capture_output=True, text=True
    )
    free_cores.put(core)
    print(f"{command}: {done.stderr.splitlines()[-1] if done.returncode else 'done'}", flush=True)
    return done.returncode == 0


def main(words: list[str]) -> None:
    chosen = [c for c in COMMANDS if not words or any(word in c for word in words)]
    free_cores: queue.Queue[int] = queue.Queue()
    for core in os.sched_getaffinity(0):
        free_cores.put(core)
    with ThreadPoolExecutor(free_cores.qsize()) as pool:
        made = list(pool.map(lambda command: make(command, free_cores), chosen))
    sys.exit(not all(made))


if __name__ == "__main__":
    main(sys.argv[1:])
