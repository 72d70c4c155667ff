"""Finding run folders, and reading from them what a report shows."""

import dataclasses
import hashlib
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from factoriax import LEVELS
from factoriax.analysis.report.runs import FINAL_KEYS, Member, Status
from factoriax.building.levels import with_level_files
from factoriax.building.members import members_of
from factoriax.config.schema import Config
from factoriax.errors import InputError
from factoriax.settings import flatten
from factoriax.storage.contents import reading
from factoriax.storage.folder import Row, RunFolder, settings_in_effect

# These do not change what a member learns, or how it is judged.
_IGNORED_KEYS = ("seed", "num_seeds", "run_dir", "objective", "eval.every_steps")
_IGNORED_SECTIONS = ("members.", "log.", "checkpoint.", "replay.", "wandb.", "distributed.")


def read_members(paths: Sequence[Path]) -> list[Member]:
    """Of every run at or under these paths."""
    folders = list(dict.fromkeys(folder for path in paths for folder in _run_folders(path)))
    root = os.path.commonpath([folder.parent for folder in folders])
    return [m for f in folders for m in _read_run(RunFolder(f), f.relative_to(root).as_posix())]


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


def _read_run(folder: RunFolder, name: str) -> list[Member]:
    config, summary = folder.read_config(), folder.read_summary()
    shared, rows = _settings(config), defaultdict[int, dict[int, Row]](dict)
    order = ("score",) if _judged_by_score(config) else ("success_rate", "score")
    for row in folder.rows():
        # An extension that has not ended leaves the run as its summary describes it.
        if summary is None or row["env_steps"] <= summary["env_steps"]:
            rows[row["seed"]][row["env_steps"]] = row

    def member(seed: int, own: dict[str, Any], status: Status, figures: Row) -> Member:
        final = {key: float(figures[key]) for key in FINAL_KEYS if figures.get(key) is not None}
        curves, steps = _curves(rows[seed]), max(rows[seed], default=0)
        return Member(name, folder.path, seed, status, shared | own, curves, final, steps, order)

    if summary is None:
        return [member(seed, own, "unfinished", {}) for seed, own in members_of(config)]
    with reading(folder.summary):
        if 0 < summary["env_steps"] < config.budget * config.steps_per_update:
            shared["total_steps"] = int(summary.get("total_steps", summary["env_steps"]))
        each = summary["eval"].get("per_seed", [{"seed": config.seed, **summary["eval"]}])
        by_seed = {figures["seed"]: figures for figures in each}
        return [
            member(one["seed"], one["settings"], "diverged", {})
            if one["diverged"]
            else member(one["seed"], one["settings"], "finished", by_seed[one["seed"]])
            for one in summary["members"]
        ]


def _judged_by_score(config: Config) -> bool:
    """By the level, so that all its runs rank alike. Of a plug-in, only the run can tell."""
    name = config.level.name
    if name in LEVELS and not config.level._target_:
        return LEVELS[name].objective == "score"
    return name not in ("file", "mix") and config.objective != "success_then_score"


def _settings(config: Config) -> dict[str, Any]:
    config = dataclasses.replace(config, level=with_level_files(config.level, _by_contents))
    settings = {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in flatten(settings_in_effect(config)).items()
        if key not in _IGNORED_KEYS and not key.startswith(_IGNORED_SECTIONS) and value is not None
    }
    if config.init_from is None:
        del settings["init_members"]
    return settings


def _by_contents(path: str) -> str:
    """A level file's contents may change while its path does not."""
    if not (copy := Path(path)).is_file():
        return path
    return f"{copy.name} ({hashlib.sha256(copy.read_bytes()).hexdigest()[:6]})"


def _curves(rows: dict[int, Row]) -> dict[str, np.ndarray]:
    points = defaultdict(list)
    for steps, row in sorted(rows.items()):
        for key, value in row.items():
            if key.startswith(("episode/", "achievements/", "levels/")) and value is not None:
                points[key].append((steps, value))
    return {key: np.array(pairs, float).T for key, pairs in points.items()}
