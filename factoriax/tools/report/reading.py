"""Reading from run folders what a report shows."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from factoriax.game.factories.levels import FACTORY_LEVELS
from factoriax.game.levels import LEVELS
from factoriax.tools.report.agents import agent_defaults, agent_name
from factoriax.tools.report.names import is_number
from factoriax.tools.report.runs import (
    CODE,
    COST_TITLES,
    FINAL_KEYS,
    UNRECORDED,
    Member,
    Objective,
    Status,
)
from factoriax.trainer.building.levels import with_level_files
from factoriax.trainer.building.members import members_of
from factoriax.trainer.config.schema import Config
from factoriax.trainer.plugins import TARGET
from factoriax.trainer.storage.contents import reading
from factoriax.trainer.storage.costs import INIT_KEY, SEARCH_KEY, cost_of
from factoriax.trainer.storage.finding import run_folders
from factoriax.trainer.storage.folder import Row, RunFolder
from factoriax.trainer.storage.identity import Identity, file_digest
from factoriax.trainer.storage.plugin_code import short_digest
from factoriax.trainer.storage.trust import plugins_of
from factoriax.trainer.tracking.gaming import EmptyRise, empty_rise

# A member has a seed and values of its own, and the others do not change what it learns.
_NOT_OF_A_GROUP = ("seed", "num_seeds", "members", "objective", "stop.measure", "eval.every_steps")
_FINALISTS = "finalists"  # the folder, beside a study's trials, in which its best are run again
_CURVE_SECTIONS = ("episode/", "achievements/", "levels/", "eval/")


def read_members(paths: Sequence[Path]) -> list[Member]:
    """Of every run at or under these paths."""
    folders = run_folders(paths)
    root = os.path.commonpath([folder.parent for folder in folders])
    file_names: dict[str, str] = {}
    finalists = {folder.parent / _FINALISTS for folder in folders}
    members = []
    for folder in folders:
        name = folder.relative_to(root).as_posix()
        finalist = not finalists.isdisjoint(folder.parents)
        members += _read_run(RunFolder(folder), name, finalist, file_names)
    return members


def _read_run(
    folder: RunFolder, name: str, finalist: bool, file_names: dict[str, str]
) -> list[Member]:
    config, summary = folder.read_config(), folder.read_summary()
    shared = _settings(config, folder.identity(), file_names)
    order = ("score",) if _judged_by_score(config) else ("success_rate", "score")
    agent, seconds = agent_name(config), _seconds(folder, summary)
    called_off = summary is not None and summary.get("stopped") == "callback"
    rows = defaultdict[int, dict[int, Row]](dict)
    for row in folder.rows():
        # An extension that has not ended leaves the run as its summary describes it.
        if summary is None or row["env_steps"] <= summary["env_steps"]:
            rows[row["seed"]].setdefault(row["env_steps"], {}).update(row)

    def member(entry: Row, status: Status, figures: Row) -> Member:
        seed, own = entry["seed"], entry["settings"]
        history = [row for _, row in sorted(rows[seed].items())]
        if summary and figures and not history:
            history = [_row_from(summary, seed, config.measure)]
        cost = cost_of(history, has_init=config.init_from is not None)
        to_target = {k: _amount(entry[k], k) for k in COST_TITLES if entry.get(k) is not None}
        pruned = called_off and not to_target
        return Member(
            run=name,
            folder=folder.path,
            seed=seed,
            status=status,
            # The folder of init_from may have trained on between two runs that name it.
            settings=shared | own | ({"init_from.steps": cost.init} if cost.init else {}),
            agent=agent,
            defaults=agent_defaults(agent, config.level.name),
            logged=_curves(history) if rows[seed] else {},
            validation=_best_validation(history, order),
            final=_figures(figures),
            cost=cost,
            ranked_by=order,
            empty_rises={} if pruned else _empty_rises(config, history),  # it had too little time
            objective=_objective(config, order),
            seconds=seconds,
            to_target=to_target,
            pruned=pruned,
            finalist=finalist,
        )

    if summary is None:
        return [member(one._asdict(), "unfinished", {}) for one in members_of(config)]
    with reading(folder.summary):
        if 0 < summary["env_steps"] < config.budget * config.steps_per_update:
            shared["total_steps"] = int(summary.get("total_steps", summary["env_steps"]))
        each = summary["eval"].get("per_seed", [{"seed": config.seed, **summary["eval"]}])
        by_seed = {figures["seed"]: figures for figures in each}
        return [
            member(one, "diverged", {})
            if one["diverged"]
            else member(one, "finished", by_seed[one["seed"]])
            for one in summary["members"]
        ]


def _seconds(folder: RunFolder, summary: Row | None) -> dict[int, float]:
    """Return the seconds of training by steps. Of an older run, the summary has the last."""
    seconds = folder.seconds()
    if summary is None:
        return seconds
    with reading(folder.summary):
        end, total = summary["env_steps"], summary.get("seconds", {}).get("train")
        last = {end: _amount(total, "seconds.train")} if end and total else {}
    return last | {steps: seconds[steps] for steps in seconds if steps <= end}


def _amount(value: Any, name: str) -> float:
    if not (is_number(value) and value > 0):
        raise ValueError(f"{name} cannot be {value!r:.40}")
    return float(value)


def _objective(config: Config, of_level: tuple[str, ...]) -> Objective:
    known = {"auto": of_level, "success_then_score": ("success_rate", "score")}
    cost = config.objective if config.ranks_by_cost and config.stop.target is not None else None
    measures = (config.measure,) if config.measure in FINAL_KEYS else known.get(config.measure)
    return Objective(measures or of_level, cost, config.stop.target)


def _row_from(summary: Mapping[str, Any], seed: int, objective: str) -> Row:
    """Return what a summary knows of a member whose metrics are missing."""
    members = {one["seed"]: one for one in summary["members"]}
    measure = "success_rate" if objective == "success_then_score" else objective
    return {
        "env_steps": summary["env_steps"],
        SEARCH_KEY: summary.get("search_steps", 0) / len(members),
        INIT_KEY: summary.get("init_steps", 0) / len(members),
        f"eval/{measure}": members[seed].get("validation"),
    }


def _figures(metrics: Row, prefix: str = "") -> dict[str, float]:
    found = {key: metrics.get(prefix + key) for key in FINAL_KEYS}
    return {key: float(value) for key, value in found.items() if value is not None}


def _best_validation(rows: Sequence[Row], order: Sequence[str]) -> dict[str, float]:
    """By what the level asks, whatever the run's own objective, so that all runs compare."""
    each = [figures for row in rows if order[0] in (figures := _figures(row, "eval/"))]
    return max(each, key=lambda one: [one.get(key, -np.inf) for key in order], default={})


def _judged_by_score(config: Config) -> bool:
    """By the level, so that all its runs rank alike. Of a plug-in, only the run can tell."""
    name = config.level.name
    if name in LEVELS and not config.level._target_:
        return LEVELS[name].objective == "score"
    return name not in ("file", "mix") and config.measure != "success_then_score"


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
            by_score = config.measure == "score"
            if by_score and not any(row.get(f"{prefix}score") for row in rows):
                continue  # a user's level that may have neither a goal nor a score
        if rise := empty_rise(rows, prefix, by_score):
            found[part] = rise
    return found


def _settings(config: Config, identity: Identity, file_names: dict[str, str]) -> dict[str, Any]:
    """Return the identity that the members of a group share, in the form in which it is shown.

    A level file goes by the first name under which the report has met its contents.
    """

    def shown(path: str) -> str:
        if not (digest := file_digest(path)):
            return path
        return file_names.setdefault(digest, f"{Path(path).name} ({digest[:6]})")

    settings = dict(identity.without(*_NOT_OF_A_GROUP).settings)
    if config.init_from is None:
        del settings["init_members"]
    level = with_level_files(config.level, shown)
    files = {"level.path": level.path, "level.of": level.of and list(level.of)}
    settings |= {key: value for key, value in files.items() if value}
    return settings | _versions(config, settings, identity.code)


def _versions(config: Config, settings: Row, code: Mapping[str, str]) -> dict[str, str]:
    """Return the version of each plug-in's code, under a key beside the one that names it."""
    targets = dict.fromkeys(str(call[TARGET]) for call in plugins_of(config))
    versions = {}
    for key, value in settings.items():
        if key.endswith(TARGET) or isinstance(value, list):
            named = [target for target in targets if repr(target) in repr(value)]
            digests = [short_digest(code[one]) if one in code else UNRECORDED for one in named]
            versions[f"{key.removesuffix(f'.{TARGET}')}.{CODE}"] = "+".join(digests)
    return {key: version for key, version in versions.items() if version}


def _curves(rows: Sequence[Row]) -> dict[str, np.ndarray]:
    points = defaultdict(list)
    for row in rows:
        for key, value in row.items():
            if key.startswith(_CURVE_SECTIONS) and value is not None:
                points[key].append((row["env_steps"], value))
    return {key: np.array(pairs, float).T for key, pairs in points.items()}
