"""Times this checkout and an earlier commit in turns, with the same libraries.

    python benchmarks/against_commit.py COMMIT [--only engine designing ...] [--out FILE]

Run it on an idle machine, where the project is installed with its `test` extra.
"""

import argparse
import compileall
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from factoriax.host.hardware import cores, describe_hardware
from measuring.busy_factory import BUSY_CHUNKS, factory_lists
from measuring.commands import README_RUN, timed
from measuring.results import results_writer
from measuring.workers import BENCH, alternate, spread, started

ROOT = Path(__file__).resolve().parents[1]
SIDES = ("ours", "reference")  # the names that `alternate` takes a ratio of
Trees = dict[str, Path]
ENGINE_WORK: dict[str, dict[str, Any]] = {
    "score_blueprints": {"case": "scores", "level": "factory_assemble", "copies": 12},
    "tick": {"case": "ticks", "level": "factory_deep", "batch": 128},
    "busy": {"case": "busy", "factory": factory_lists(16), "batch": 256, "chunks": BUSY_CHUNKS},
    **{
        level: {"case": "fresh", "level": level, "batch": 256, "chunks": 20}
        for level in ("Mining-v1", "EasyRocket-v1", "Rocket-v1")
    },
    "skills": {"case": "skills", "level": "easy_rocket", "batch": 64, "chunks": 1},
    "compile": {"case": "compiles", "level": "easy_rocket", "batch": 256},
}


def _installed(source: Path, target: Path) -> Path:
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", target, source]
    subprocess.run(build, check=True, capture_output=True)  # type: ignore[arg-type]
    shutil.unpack_archive(next(target.glob("*.whl")), target, "zip")
    compileall.compile_dir(target, quiet=1)
    return target


def _trees(commit: str, scratch: Path) -> Trees:
    """Both sides as installed packages. Ours has the uncommitted changes to tracked files."""
    changed = subprocess.check_output(["git", "stash", "create"], cwd=ROOT, text=True).strip()
    trees = {}
    for side, version in zip(SIDES, (changed or "HEAD", commit), strict=True):
        archive = scratch / f"{side}.tar"
        subprocess.run(["git", "archive", "-o", str(archive), version], cwd=ROOT, check=True)
        shutil.unpack_archive(archive, scratch / f"{side}-source", filter="data")
        trees[side] = _installed(scratch / f"{side}-source", scratch / side)
    return trees


def _compared(rounds: Sequence[dict[str, Any]], *keys: str) -> dict[str, Any]:
    ratios = {key: spread([r["ours"][key] / r["reference"][key] for r in rounds]) for key in keys}
    return {"ratio": ratios, "rounds": rounds}


def commands(trees: Trees, repeats: int) -> dict[str, Any]:
    """The README's run with an empty compile cache, and then with another seed."""
    rounds: dict[str, list[Any]] = {"cold": [], "warm": []}
    for index in range(repeats):
        with tempfile.TemporaryDirectory() as caches:
            for seed, runs in enumerate(rounds.values(), start=2 * index):
                run = [*README_RUN, f"seed={seed}"]
                runs.append({s: timed(run, Path(caches, s), tree) for s, tree in trees.items()})
    return {name: _compared(runs, "seconds", "peak_bytes") for name, runs in rounds.items()}


def training(trees: Trees, repeats: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as cache:
        runs = [["level=easy_rocket", "total_steps=6e6", f"seed={n}"] for n in range(repeats)]
        rounds = [{s: timed(run, Path(cache), tree) for s, tree in trees.items()} for run in runs]
    return {"easy_rocket": _compared(rounds, "steps_per_second", "score")}


def engine(trees: Trees, repeats: int) -> dict[str, Any]:
    """A worker on each side builds a piece of work, and then they take turns at it."""
    found = {}
    with contextlib.ExitStack() as stack, ThreadPoolExecutor() as pool:
        command = [sys.executable, "-m", "measuring.release"]
        sides = {
            name: stack.enter_context(started(command, BENCH, PYTHONPATH=str(tree)))
            for name, tree in trees.items()
        }
        for name, work in ENGINE_WORK.items():
            building = {side: pool.submit(worker.ask, **work) for side, worker in sides.items()}
            built = {side: (sides[side], facts.result()) for side, facts in building.items()}
            times = alternate(built, repeats * (1 if work["case"] == "compiles" else 3))
            found[name] = times | {"ratio": {"steps_per_second": times["ratio"]}}
    return found


def designing(trees: Trees, repeats: int) -> dict[str, Any]:
    run = ["level=factory_assemble", "total_steps=1e5", "replay.enabled=false"]
    with tempfile.TemporaryDirectory() as cache:
        runs = [[*run, f"seed={n}"] for n in range(repeats)]
        rounds = [{s: timed(run, Path(cache), tree) for s, tree in trees.items()} for run in runs]
    return {"factory_assemble": _compared(rounds, "steps_per_second", "seconds")}


def solving(trees: Trees, repeats: int) -> dict[str, Any]:
    """The whole command with an empty compile cache, on a part of its budget."""

    def solve(tree: Path) -> dict[str, Any]:
        command = [sys.executable, "-m", "factoriax", "solve", "level=rocket", "search.steps=1e6"]
        with tempfile.TemporaryDirectory() as folder:
            own = {"PYTHONPATH": str(tree), "XDG_CACHE_HOME": folder}
            own["JAX_COMPILATION_CACHE_DIR"] = folder
            began = time.perf_counter()
            command += ["--out", str(Path(folder, "best.npz"))]
            done = subprocess.run(command, cwd=tree, env=os.environ | own, capture_output=True)
            said = done.stdout.decode().splitlines()[0]
        return {"seconds": time.perf_counter() - began, "result": said.replace(folder, ".")}

    rounds = [{side: solve(tree) for side, tree in trees.items()} for _ in range(repeats)]
    return {"solve": _compared(rounds, "seconds")}


def main() -> None:
    parts = {part.__name__: part for part in (engine, designing, solving, commands, training)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commit")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--repeats", type=int, choices=range(1, 11), default=3)
    parser.add_argument("--out", type=Path, metavar="FILE")
    args = parser.parse_args()
    save = results_writer(args.out, "commit")
    results = {"format_version": 1, "commit": args.commit, "hardware": describe_hardware(cores())}
    with tempfile.TemporaryDirectory() as scratch:
        trees = _trees(args.commit, Path(scratch))
        for part in args.only:
            for name, found in parts[part](trees, args.repeats).items():
                for key, ratio in found["ratio"].items():
                    print(
                        f"{name}, {key}:", "{median:.2f} ({min:.2f} to {max:.2f})".format(**ratio)
                    )
                results[name] = found
            save(results)


if __name__ == "__main__":
    main()
