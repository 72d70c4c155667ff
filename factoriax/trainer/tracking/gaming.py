"""Telling from a run's metrics that its agent is paid for something other than the task."""

import dataclasses
import itertools
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from factoriax.trainer.building.environments import has_goal, objective_on
from factoriax.trainer.building.levels import parts_of
from factoriax.trainer.building.members import Member, alone
from factoriax.trainer.config.overrides import as_overrides
from factoriax.trainer.config.schema import Config, LevelConfig
from factoriax.trainer.host.process import as_command
from factoriax.trainer.loop.tasks import Task
from factoriax.trainer.storage.folder import Row

_FAILING = 0.25  # a success rate below this
_FEWEST_ROWS = 6
_NOISES = 3  # a rise is this many times the usual change from one row to the next
_SHARE = 0.1  # and this share of the return's size
_IN_STEP = 0.9  # the correlation from which success accounts for the return


class EmptyRise(NamedTuple):
    first_return: float
    last_return: float
    success: float  # at the end


def empty_rise(
    rows: Sequence[Mapping[str, Any]], prefix: str = "episode/", by_score: bool = False
) -> EmptyRise | None:
    """Return the return's rise over one member's rows, if it brought no success.

    On a level that is judged `by_score`, a rising score is progress too.
    """
    keys = [prefix + name for name in ("return", "success", "score")]
    known = [row for row in rows if all(row.get(key) is not None for key in keys)]
    if len(known) < _FEWEST_ROWS:
        return None
    returns, successes, scores = ([row[key] for row in known] for key in keys)
    (first, last), success = _ends(returns), _ends(successes)[1]
    rises = _rises(returns, _NOISES) and last - first > _SHARE * max(abs(first), abs(last))
    if not rises or success >= _FAILING or (by_score and _rises(scores, 1)):
        return None
    if len(set(successes)) > 1 and statistics.correlation(returns, successes) >= _IN_STEP:
        return None
    return EmptyRise(first, last, success)


def _ends(values: Sequence[float]) -> tuple[float, float]:
    """The means of the first and the last tenth, or of two rows."""
    count = max(len(values) // 10, 2)
    return statistics.fmean(values[:count]), statistics.fmean(values[-count:])


def _rises(values: Sequence[float], noises: float) -> bool:
    first, last = _ends(values)
    noise = statistics.median(abs(b - a) for a, b in itertools.pairwise(values))
    return last - first > noises * noise


def gaming_warnings(
    config: Config, members: Sequence[Member], tasks: Sequence[Task], rows: Sequence[Row]
) -> Iterator[str]:
    """Yield a warning for each level that has a goal, and on which a return rose in vain."""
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
    """Return the command that audits this run's reward on one of its levels."""
    chosen, unset = dataclasses.asdict(level), dataclasses.asdict(LevelConfig())
    name, arguments = chosen.pop("name"), chosen.pop("arguments")
    settings: dict[str, Any] = {"level": "custom" if level._target_ else name}
    given = {key: value for key, value in chosen.items() if value != unset[key]} | arguments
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
