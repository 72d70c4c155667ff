"""Members whose settings differ only by seed, ranked within each level."""

import dataclasses
import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from factoriax.analysis.report.estimates import Estimate, estimate
from factoriax.analysis.report.names import check_labels, labelled, name_parts, varied_keys
from factoriax.analysis.report.runs import FINAL_KEYS, Member, Status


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
    def env_steps(self) -> int:
        return max(member.env_steps for member in self.members)

    @property
    def gamed(self) -> int:
        """How many seeds' returns rose without success."""
        return sum(bool(m.empty_rises) for m in self.members if m.status != "repeat")

    @functools.cached_property
    def final(self) -> dict[str, Estimate]:
        """Of the evaluation at the end, over the members that finished."""
        return {key: estimate(values) for key in FINAL_KEYS if (values := self.finals(key))}

    def having(self, status: Status) -> list[Member]:
        return [member for member in self.members if member.status == status]

    def finals(self, key: str) -> list[float]:
        return [member.final[key] for member in self.having("finished") if key in member.final]

    def curves(self, key: str, status: Status = "finished") -> list[np.ndarray]:
        return [member.curves[key] for member in self.having(status) if key in member.curves]


def by_level(
    members: Iterable[Member], labels: Mapping[str, str] | None = None
) -> dict[str, list[Group]]:
    """Return each level's groups, the best at what the level asks first.

    `labels` has the user's own words for names, or for parts of them.
    """
    alike = defaultdict(list)
    for member in members:
        alike[repr(sorted(member.settings.items()))].append(member)
    levels = defaultdict(list)
    for group in (Group(_without_repeats(same)) for same in alike.values()):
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


def _ranked(groups: Sequence[Group]) -> list[Group]:
    order = max((group.members[0].ranked_by for group in groups), key=len)
    return sorted(groups, key=functools.partial(_standing, order), reverse=True)


def _standing(order: Sequence[str], group: Group) -> list[float]:
    return [group.final[key].value if key in group.final else -math.inf for key in order]


def _without_repeats(members: Sequence[Member]) -> list[Member]:
    """A seed counts once: a second run of it is no new sample, and would narrow the intervals."""
    seen, result = set(), []
    for member in sorted(members, key=lambda member: (member.seed, member.status != "finished")):
        repeated = member.seed in seen and member.status == "finished"
        result.append(dataclasses.replace(member, status="repeat") if repeated else member)
        seen.add(member.seed)
    return result
