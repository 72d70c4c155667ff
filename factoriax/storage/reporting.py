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
from factoriax.analysis.gaming import EmptyRise, empty_rise
from factoriax.analysis.report.runs import FINAL_KEYS, Member, Status
from factoriax.building.levels import with_level_files
from factoriax.building.members import members_of
from factoriax.config.schema import Config
from factoriax.errors import InputError
from factoriax.factories import FACTORY_LEVELS
from factoriax.settings import flatten
from factoriax.storage.agent_names import agent_choice
from factoriax.storage.contents import reading
from factoriax.storage.folder import Row, RunFolder
from factoriax.storage.identity import settings_in_effect

# These do not change what a member learns, or how it is judged.
_IGNORED_KEYS = ("seed", "num_seeds", "run_dir", "objective", "eval.every_steps")
_IGNORED_SECTIONS = ("members.", "log.", "checkpoint.", "replay.", "wandb.", "distributed.")
_CURVE_SECTIONS = ("episode/", "achievements/", "levels/", "eval/")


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
    agent = agent_choice(shared, config.level.name)
    for row in folder.rows():
        # An extension that has not ended leaves the run as its summary describes it.
        if summary is None or row["env_steps"] <= summary["env_steps"]:
            rows[row["seed"]][row["env_steps"]] = row

    def member(seed: int, own: dict[str, Any], status: Status, figures: Row) -> Member:
        final = {key: float(figures[key]) for key in FINAL_KEYS if figures.get(key) is not None}
        history = [row for _, row in sorted(rows[seed].items())]
        return Member(
            run=name,
            folder=folder.path,
            seed=seed,
            status=status,
            settings=shared | own,
            agent=agent.name,
            defaults=agent.defaults,
            logged=_curves(history),
            final=final,
            env_steps=max(rows[seed], default=0),
            ranked_by=order,
            empty_rises=_empty_rises(config, history),
        )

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


def _empty_rises(config: Config, rows: Sequence[Row]) -> dict[str, EmptyRise]:
    """As a run looks for them when it ends, but without building its levels."""
    mixed = dict.fromkeys(k.split("/")[1] for row in rows for k in row if k.startswith("levels/"))
    found = {}
    for part in mixed or [""]:
        prefix = f"levels/{part}/" if part else "episode/"
        name = part or ("" if config.level._target_ else config.level.name)
        if name in LEVELS:
            by_score = LEVELS[name].objective == "score"
        elif name in FACTORY_LEVELS:
            by_score = True
        else:
            by_score = config.objective == "score"
            if by_score and not any(row.get(f"{prefix}score") for row in rows):
                continue  # a user's level that may have neither a goal nor a score
        if rise := empty_rise(rows, prefix, by_score):
            found[part] = rise
    return found


def _settings(config: Config) -> dict[str, Any]:
    config = dataclasses.replace(config, level=with_level_files(config.level, _by_contents))
    settings = {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in flatten(settings_in_effect(config)).items()
        if key not in _IGNORED_KEYS and not key.startswith(_IGNORED_SECTIONS) and value is not None
    }
    if config.init_from is None:
        del settings["init_members"]
    # An entry may have no settings of its own, and the order of wrappers matters.
    listed = {"wrappers": list(config.wrappers), "reward.terms": sorted(config.reward.terms)}
    settings |= {key: "+".join(names) for key, names in listed.items() if names}
    return settings


def _by_contents(path: str) -> str:
    """A level file's contents may change while its path does not."""
    if not (copy := Path(path)).is_file():
        return path
    return f"{copy.name} ({hashlib.sha256(copy.read_bytes()).hexdigest()[:6]})"


def _curves(rows: Sequence[Row]) -> dict[str, np.ndarray]:
    points = defaultdict(list)
    for row in rows:
        for key, value in row.items():
            if key.startswith(_CURVE_SECTIONS) and value is not None:
                points[key].append((row["env_steps"], value))
    return {key: np.array(pairs, float).T for key, pairs in points.items()}
