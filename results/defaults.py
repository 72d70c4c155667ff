"""Checks that each skill and mission level is learned with nothing but `level=` given.

    python results/defaults.py [--seed 30] [LEVEL...]

It trains two seeds of each level, prints their success, and fails if one stays below 95%.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from factoriax.game.levels.missions import MISSIONS
from factoriax.game.levels.skills import SKILLS

SOLVED = 0.95
# The default agent has no memory.
LEVELS = [level.name for level in (*SKILLS, *MISSIONS) if level.name != "memory_corridor"]
_ALWAYS = ("num_seeds=2", "wandb.mode=disabled", "replay.enabled=false")


def summary_of(level: str, seed: int) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        train = ["train.py", f"level={level}", f"seed={seed}", *_ALWAYS, "run_dir=" + folder]
        root = Path(__file__).resolve().parents[1]
        done = subprocess.run([sys.executable, *train], cwd=root, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"level={level}: {done.stderr[-300:]}")
        return json.loads(Path(folder, "summary.json").read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("levels", nargs="*", metavar="LEVEL", default=LEVELS)
    parser.add_argument("--seed", type=int, default=30, help="the first of the two")
    args, failed = parser.parse_args(), []
    print(f"| Level | Seed {args.seed} | Seed {args.seed + 1} | Steps |\n|---|---|---|---|")
    for level in args.levels:
        summary = summary_of(level, args.seed)
        rates = [one["success_rate"] for one in summary["eval"]["per_seed"]]
        cells = " | ".join(f"{rate:.1%}" for rate in rates)
        print(f"| `{level}` | {cells} | {summary['env_steps'] / 1e6:.1f}M |", flush=True)
        if len(rates) < 2 or min(rates) < SOLVED:
            failed.append(level)
    if failed:
        sys.exit(f"Below {SOLVED:.0%}: {', '.join(failed)}")


if __name__ == "__main__":
    main()
