"""Finding run folders, and reading each member's settings, curves and evaluation."""

import contextlib
import dataclasses
import hashlib
import json
import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import yaml

from factoriax.errors import InputError
from factoriax.settings import flatten

_FORMAT_VERSION = 1
# The figures of an evaluation, and their titles.
FINAL_KEYS = {"score": "Score", "success_rate": "Success", "return": "Return"}
# These do not change what a member learns, or how it is judged.
_IGNORED_KEYS = ("format_version", "seed", "num_seeds", "run_dir", "objective", "eval.every_steps")
_IGNORED_SECTIONS = ("members.", "log.", "checkpoint.", "replay.", "wandb.", "distributed.")

Status = Literal["finished", "unfinished", "diverged", "repeat"]
# From a run's folder, the settings that each member overrides, by seed.
Planner = Callable[[Path], Mapping[int, dict[str, Any]]]


@dataclasses.dataclass(frozen=True)
class Member:
    """One seed of one run."""

    run: str
    folder: Path
    seed: int
    status: Status
    settings: Mapping[str, Any]
    curves: Mapping[str, np.ndarray]  # by metric, `[2, n]`: rising steps, and finite values
    final: Mapping[str, float]  # of `FINAL_KEYS`; empty unless it finished
    env_steps: int


def read_members(paths: Sequence[Path], planner: Planner) -> list[Member]:
    """Of every run at or under these paths. `planner` stands in for a summary not yet written."""
    folders = list(dict.fromkeys(folder for path in paths for folder in _run_folders(path)))
    root = os.path.commonpath([folder.parent for folder in folders])
    return [m for f in folders for m in _read_run(f, f.relative_to(root).as_posix(), planner)]


def _run_folders(path: Path) -> list[Path]:
    if not path.is_dir():
        raise InputError(f"{path} is not a folder.")
    found = []
    for folder, inner, files in os.walk(path):
        if {"config.yaml", "metrics.jsonl"} <= set(files):
            found.append(Path(folder).resolve())
            inner[:] = [name for name in inner if name not in ("checkpoints", "wandb")]
    if not found:
        raise InputError(f"{path} holds no run: no folder has config.yaml and metrics.jsonl.")
    return sorted(found)


@contextlib.contextmanager
def _reading(what: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, yaml.YAMLError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).split("\n")[0]
        raise InputError(f"{what} is damaged: {cause}.") from None


def _read_run(folder: Path, name: str, planner: Planner) -> list[Member]:
    with _reading(folder / "config.yaml"):
        config = flatten(yaml.safe_load((folder / "config.yaml").read_bytes()))
        if (version := config.get("format_version", _FORMAT_VERSION)) != _FORMAT_VERSION:
            raise InputError(f"{folder} has format {version}: it needs a newer release.")
        shared = _settings(config, folder)
        first = config.get("seed", 0)
        planned = range(first, first + config.get("num_seeds", 1))
    rows = _rows(folder / "metrics.jsonl")

    def member(seed: int, own: dict[str, Any], status: Status, figures: Any = None) -> Member:
        final = {key: float(figures[key]) for key in FINAL_KEYS if _is_number(figures, key)}
        steps = max(rows[seed], default=0)
        return Member(name, folder, seed, status, shared | own, _curves(rows[seed]), final, steps)

    if not (folder / "summary.json").exists():
        varied = any(key.startswith(("members.grid.", "members.sample.")) for key in config)
        plan = planner(folder) if varied else {seed: {} for seed in list(rows) or planned}
        return [member(seed, own, "unfinished") for seed, own in plan.items()]
    with _reading(folder / "summary.json"):
        summary = json.loads((folder / "summary.json").read_bytes())
        each = summary["eval"].get("per_seed", [{"seed": first, **summary["eval"]}])
        by_seed = {figures["seed"]: figures for figures in each}
        return [
            member(one["seed"], one["settings"], "diverged")
            if one["diverged"]
            else member(one["seed"], one["settings"], "finished", by_seed[one["seed"]])
            for one in summary["members"]
        ]


def _settings(config: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    settings = {
        key: value
        for key, value in config.items()
        if key not in _IGNORED_KEYS and not key.startswith(_IGNORED_SECTIONS) and value is not None
    }
    # A level file is known by its contents, which may change while its path does not.
    copy = folder / "level" / Path(settings.get("level.path", "")).name
    if copy.is_file():
        digest = hashlib.sha256(copy.read_bytes()).hexdigest()
        settings["level.path"] = f"{copy.name} ({digest[:6]})"
    return settings


def _rows(path: Path) -> dict[int, dict[int, dict[str, Any]]]:
    """By seed and then by step, without a last line that is still being written."""
    rows: dict[int, dict[int, dict[str, Any]]] = defaultdict(dict)
    for number, line in enumerate(path.read_bytes().split(b"\n")[:-1], 1):
        if line.strip():
            with _reading(f"{path}, line {number},"):
                row = json.loads(line)
                rows[int(row.pop("seed"))][int(row.pop("env_steps"))] = row
    return rows


def _is_number(row: Mapping[str, Any] | None, key: str) -> bool:
    return row is not None and isinstance(row.get(key), int | float) and math.isfinite(row[key])


def _curves(rows: Mapping[int, Mapping[str, Any]]) -> dict[str, np.ndarray]:
    points = defaultdict(list)
    for steps, row in sorted(rows.items()):
        for key in row:
            if key.startswith(("episode/", "achievements/")) and _is_number(row, key):
                points[key].append((steps, row[key]))
    return {key: np.array(pairs, float).T for key, pairs in points.items()}
