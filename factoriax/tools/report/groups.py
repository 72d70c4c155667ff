"""Members whose settings differ only by seed, ranked within each level by validation."""

import dataclasses
import functools
import itertools
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from factoriax.tools.report.estimates import Estimate, estimate
from factoriax.tools.report.names import (
    check_labels,
    differing_values,
    is_number,
    labelled,
    names_of,
    varied_keys,
)
from factoriax.tools.report.runs import CODE, FINAL_KEYS, UNRECORDED, Member, Objective, Status
from factoriax.trainer.storage.costs import Cost, before_training_in_words, mean_cost
from factoriax.trainer.storage.identity import canonical

MIN_TRIALS = 6  # of a study


class Outcome(NamedTuple):
    """How a group did by an objective. Each figure is a mean over its seeds, as in a sweep.

    Attributes:
        cost: Its steps or seconds to the target, if that is the objective and every seed got there.
        best: The first measure in the best validation, or None if no seed has one that counts.
        standing: What orders the groups: the larger, the better.
    """

    cost: float | None
    best: float | None
    standing: tuple[float, ...]


@dataclasses.dataclass(frozen=True)
class Group:
    members: Sequence[Member]
    number: int = 0  # the same in every file of a report
    label: str = ""

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.members[0].settings

    @property
    def level(self) -> str:
        if mixed := self.settings.get("level.of"):
            return f"mix of {', '.join(map(str, mixed))}"
        named = (self.settings.get(f"level.{key}") for key in ("path", "id", "name"))
        return str(next(filter(None, named), "unnamed level"))

    @property
    def runs(self) -> list[str]:
        return list(dict.fromkeys(member.run for member in self.members))

    @property
    def cost(self) -> Cost:
        """The mean over the members that finished or, with none, that of the furthest."""
        if finished := self.having("finished"):
            return mean_cost(member.cost for member in finished)
        return max((member.cost for member in self.members), key=lambda cost: cost.total)

    @property
    def cost_in_words(self) -> list[str]:
        """What the total is made of, where it is more than plain steps of training."""
        skills = bool(self.settings.get("skills") and self.cost.training)
        trained = f"{self.cost.training:,} {'skills' if skills else 'of training'}"
        before = before_training_in_words(self.cost)
        return [trained, *before] if before or skills else []

    @property
    def gamed(self) -> int:
        """How many seeds' returns rose without success."""
        return sum(bool(m.empty_rises) for m in self.members if m.status != "repeat")

    @property
    def finalist(self) -> bool:
        return self.members[0].finalist

    @property
    def ended(self) -> list[Member]:
        """The members whose training has ended, well or not."""
        return self.having("finished") + self.having("diverged")

    @property
    def seconds(self) -> float | None:
        """The mean time of training of the members that ended, where it is known."""
        each = [max(member.seconds.values()) for member in self.ended if member.seconds]
        return statistics.fmean(each) if each else None

    def to_target(self, key: str) -> float | None:
        """Return the mean steps or seconds to the target, or None unless every seed got there."""
        each = [m.to_target[key] for m in self.ended if key in m.to_target]
        return statistics.fmean(each) if each and len(each) == len(self.ended) else None

    def outcome(self, objective: Objective) -> Outcome:
        """Return how it did. Under a cost, a miss ranks by how near to the target it came."""
        each = [best for m in self.having("finished") if (best := m.best(objective.measures))]
        if not each:
            return Outcome(None, None, (-1,))
        means = tuple(map(statistics.fmean, zip(*each, strict=True)))
        if objective.cost is None or objective.target is None:
            return Outcome(None, means[0], (0, *means))
        if (cost := self.to_target(objective.cost)) is not None:
            return Outcome(cost, means[0], (1, -cost))
        nearness = statistics.fmean(min(best[0], objective.target) for best in each)
        return Outcome(None, means[0], (0, nearness, *means[1:]))

    @functools.cached_property
    def final(self) -> dict[str, Estimate]:
        """Of the evaluation at the end, over the members that finished."""
        return {key: estimate(values) for key in FINAL_KEYS if (values := self.finals(key))}

    @functools.cached_property
    def validation(self) -> dict[str, Estimate]:
        """Of each member's best validation, over the members that finished."""
        return {key: estimate(values) for key in FINAL_KEYS if (values := self.validations(key))}

    def having(self, status: Status) -> list[Member]:
        return [member for member in self.members if member.status == status]

    def finals(self, key: str) -> list[float]:
        return [member.final[key] for member in self.having("finished") if key in member.final]

    def validations(self, key: str) -> list[float]:
        return [m.validation[key] for m in self.having("finished") if key in m.validation]

    def curves(self, key: str, status: Status = "finished") -> list[np.ndarray]:
        """By all the steps used. The finished members begin at their mean cost before training,
        since curves that began apart would have no steps at which to compare them.
        """
        mean = self.cost.before_training
        return [
            m.curves[key] + [[mean if status == "finished" else m.cost.before_training], [0]]
            for m in self.having(status)
            if key in m.curves
        ]

    @property
    def is_timed(self) -> bool:
        """Whether it trained, and every member with curves has stored the seconds of its rows."""
        return bool(self.cost.training) and all(m.is_timed for m in self.members if m.logged)

    def seconds_at(self, steps: np.ndarray) -> np.ndarray:
        """Return the finished members' seconds of training at rising steps of `curves`.

        Each stretch takes its mean time over the members that trained through it, so the time
        never falls where a slow one has stopped.
        """
        trained = steps - self.cost.before_training
        each = [member.seconds_at(trained) for member in self.having("finished")]
        stretches = np.ma.masked_invalid(np.diff(each, prepend=0))
        return np.asarray(stretches.mean(axis=0).filled(np.nan).cumsum())


def by_level(
    members: Iterable[Member], labels: Mapping[str, str] | None = None
) -> dict[str, list[Group]]:
    """Return each level's groups, the best in validation first.

    They are judged by what the level asks, unless they have an objective of their own: see
    `shared_objective`.

    `labels` has the user's own words for names, or for parts of them.
    """
    levels = defaultdict(list)
    for group in (Group(_without_repeats(same)) for same in _alike(members)):
        levels[group.level].append(group)
    ranked = {level: _ranked(groups) for level, groups in sorted(levels.items())}
    firsts = {level: [group.members[0] for group in groups] for level, groups in ranked.items()}
    names = {
        level: names_of(each, bool(swept_values(ranked[level]))) for level, each in firsts.items()
    }
    check_labels(labels or {}, list(names.values()))
    numbers = itertools.count(1)
    return {
        level: [
            Group(group.members, next(numbers), labelled(parts, labels or {}))
            for group, parts in zip(groups, names[level], strict=True)
        ]
        for level, groups in ranked.items()
    }


def differing_keys(groups: Sequence[Group]) -> list[str]:
    """Return the settings on which some of the groups disagree."""
    return varied_keys([group.settings for group in groups])


def ranked_by(groups: Sequence[Group]) -> tuple[str, ...]:
    """Return the figures of validation that rank a level's groups. A later one breaks ties."""
    return max((group.members[0].ranked_by for group in groups), key=len)


def trials_among(groups: Sequence[Group]) -> list[Group]:
    """Return the groups that trained to an end, without a study's finalists."""
    return [g for g in groups if g.ended and g.cost.training and not g.finalist]


def swept_values(groups: Sequence[Group]) -> dict[str, list[Any]]:
    """Return the trials' values of each setting that a study varied, or nothing if this is none.

    A study has `MIN_TRIALS` trials with a validation, and varies more than the agent. A setting
    counts if two trials leave its commonest value, and if it is a number or some value recurs.
    """
    trials = trials_among(groups)
    if sum(bool(group.validation) for group in trials) < MIN_TRIALS:
        return {}
    swept = {}
    for name, values in differing_values([group.members[0] for group in trials]).items():
        commonest = max(Counter(map(repr, values)).values())
        if commonest <= len(values) - 2 and (commonest > 1 or any(map(is_number, values))):
            swept[name] = values
    return swept if swept.keys() - {"agent"} else {}


def shared_objective(groups: Sequence[Group]) -> Objective | None:
    """Return the objective that ranks a level's groups in place of what the level asks, if any.

    That is the one which all trained runs share, if it is a cost or they are a study. A study
    whose runs do not agree has the level's.
    """
    own = {m.objective for group in groups if group.cost.training for m in group.members}
    shared = own.pop() if len(own) == 1 else Objective(ranked_by(groups))
    return shared if shared.cost or swept_values(groups) else None


def _alike(members: Iterable[Member]) -> Iterator[list[Member]]:
    alike = defaultdict(list)
    for member in members:
        alike[canonical(member.settings), member.finalist].append(member)
    for same in alike.values():
        yield from _by_unrecorded_code(same)


def _by_unrecorded_code(members: list[Member]) -> list[list[Member]]:
    """Where runs stored no digest, a seed with two results shows that their code differs."""
    settings, runs = members[0].settings, defaultdict(list)
    keys = [key for key in settings if key.endswith(CODE) and UNRECORDED in str(settings[key])]
    results = {(m.seed, canonical(m.final)) for m in members if m.status == "finished"}
    if not keys or len(results) == len(dict(results)):
        return [members]
    for member in members:
        own = dict.fromkeys(keys, f"that of {member.run}")
        runs[member.run].append(dataclasses.replace(member, settings={**member.settings, **own}))
    return list(runs.values())


def _ranked(groups: Sequence[Group]) -> list[Group]:
    """Fresh seeds are a fairer test than the one that a trial was chosen by, so they come first."""
    ranked = sorted(groups, key=functools.partial(_standing, ranked_by(groups)), reverse=True)
    if objective := shared_objective(groups):
        ranked.sort(key=lambda g: (g.finalist, g.outcome(objective).standing), reverse=True)
    return ranked


def _standing(order: Sequence[str], group: Group) -> list[float]:
    """The final evaluation has no part in it, so that it stays a fair measure of the winner."""
    known = group.validation
    return [*(known[key].value if key in known else -math.inf for key in order), bool(group.final)]


def _without_repeats(members: Sequence[Member]) -> list[Member]:
    """A seed counts once: a second run of it is no new sample, and would narrow the intervals."""
    seen, result = set(), []
    for member in sorted(members, key=lambda m: (m.seed, m.status != "finished", m.pruned)):
        repeated = member.seed in seen and member.status == "finished"
        result.append(dataclasses.replace(member, status="repeat") if repeated else member)
        seen.add(member.seed)
    return result
