"""A run's last lines, if its return rose and its agent did not learn the task."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from factoriax.trainer.building.levels import parts_of
from factoriax.trainer.building.members import alone, members_of
from factoriax.trainer.building.objective import has_goal, objective_on
from factoriax.trainer.config.overrides import as_overrides
from factoriax.trainer.config.schema import Config, LevelConfig
from factoriax.trainer.host.process import as_command
from factoriax.trainer.loop.tasks import Task
from factoriax.trainer.storage.folder import Row
from factoriax.trainer.tracking.gaming import empty_rise


def gaming_warnings(config: Config, tasks: Sequence[Task], rows: Sequence[Row]) -> Iterator[str]:
    """One for each level that has a goal, and on which some member's return rose in vain."""
    members = members_of(config)
    by_seed = defaultdict[int, list[Row]](list)
    for row in rows:
        by_seed[row["seed"]].append(row)
    for task, (level, _) in zip(tasks, parts_of(config.level), strict=True):
        if not (task.env.has_world and has_goal(task)):
            continue
        prefix = f"levels/{task.env.name}/" if len(tasks) > 1 else "episode/"
        by_score = objective_on(task) == "score"
        found = [
            (m, rise) for m in members if (rise := empty_rise(by_seed[m.seed], prefix, by_score))
        ]
        if not found:
            continue
        member, rise = found[0]
        who = f" for seed {member.seed}" if len(members) > 1 else ""
        if len(found) > 1:
            who += f" (one of {len(found)} such seeds)"
        yield (
            f"Warning: on {task.env.name} the return rose from {rise.first_return:.4g} to "
            f"{rise.last_return:.4g}{who}, but only {rise.success:.0%} of episodes succeed. The "
            "reward may pay for something other than the task, or the run may need more steps. "
            f"To look for what pays:\n  {audit_command(alone(config, member), level)}"
        )


def audit_command(config: Config, level: LevelConfig) -> str:
    """The line that audits this run's reward on one of its levels."""
    own, unset = dataclasses.asdict(level), dataclasses.asdict(LevelConfig())
    name, arguments = own.pop("name"), own.pop("arguments")
    settings: dict[str, Any] = {"level": "custom" if level._target_ else name}
    given = {key: value for key, value in own.items() if value != unset[key]} | arguments
    settings |= {f"level.{key}": value for key, value in given.items()}
    if config.reward.name:
        settings["reward"] = config.reward.name
    elif config.reward.terms:  # or they would be added to the level's default
        settings["reward.name"] = None
    settings["reward.terms"] = {
        k: 1 if v in (None, {}) else v for k, v in config.reward.terms.items()
    }
    settings["reward.achievement_weights"] = config.reward.achievement_weights
    settings["agent.gamma"] = config.agent["gamma"]
    # A file's or a function's plain name reads better without Hydra's quotes.
    plain = r"='([a-zA-Z_/][\w/-]*\.[\w/.-]+)'$"
    words = [re.sub(plain, r"=\1", word, flags=re.ASCII) for word in as_overrides(settings)]
    return as_command(["factoriax", "audit", *words])
