"""Members whose settings differ only by seed, ranked within each level by validation."""

import dataclasses
import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from factoriax.tools.report.estimates import Estimate, estimate
from factoriax.tools.report.names import check_labels, labelled, name_parts, varied_keys
from factoriax.tools.report.runs import CODE, FINAL_KEYS, UNRECORDED, Member, Status
from factoriax.trainer.storage.costs import Cost, before_training_in_words, mean_cost
from factoriax.trainer.storage.identity import canonical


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


def by_level(
    members: Iterable[Member], labels: Mapping[str, str] | None = None
) -> dict[str, list[Group]]:
    """Return each level's groups, the best in validation at what the level asks first.

    `labels` has the user's own words for names, or for parts of them.
    """
    levels = defaultdict(list)
    for group in (Group(_without_repeats(same)) for same in _alike(members)):
        levels[group.level].append(group)
    ranked = {level: _ranked(groups) for level, groups in sorted(levels.items())}
    firsts = {level: [group.members[0] for group in groups] for level, groups in ranked.items()}
    names = {level: [name_parts(one, each) for one in each] for level, each in firsts.items()}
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


def _alike(members: Iterable[Member]) -> Iterator[list[Member]]:
    alike = defaultdict(list)
    for member in members:
        alike[canonical(member.settings)].append(member)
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
    return sorted(groups, key=functools.partial(_standing, ranked_by(groups)), reverse=True)


def _standing(order: Sequence[str], group: Group) -> list[float]:
    """The final evaluation has no part in it, so that it stays a fair measure of the winner."""
    known = group.validation
    return [*(known[key].value if key in known else -math.inf for key in order), bool(group.final)]


def _without_repeats(members: Sequence[Member]) -> list[Member]:
    """A seed counts once: a second run of it is no new sample, and would narrow the intervals."""
    seen, result = set(), []
    for member in sorted(members, key=lambda member: (member.seed, member.status != "finished")):
        repeated = member.seed in seen and member.status == "finished"
        result.append(dataclasses.replace(member, status="repeat") if repeated else member)
        seen.add(member.seed)
    return result
