"""Saying which groups' rewards may be gamed."""

from collections.abc import Iterator, Sequence

from factoriax.tools.report.figures import plain
from factoriax.tools.report.groups import Group


def gaming_flags(groups: Sequence[Group]) -> Iterator[str]:
    """Yield a warning for each group and level on which some seed's return rose without success."""
    for group in groups:
        members = [member for member in group.members if member.status != "repeat"]
        for level in dict.fromkeys(level for member in members for level in member.empty_rises):
            found = [member for member in members if level in member.empty_rises]
            rise = found[0].empty_rises[level]
            yield (
                f"The reward of group {group.number} ({plain(group.label, 100)}) may be gamed on "
                f"{plain(level or group.level, 100)}, by {len(found)} of {len(members)} seeds. "
                f"The return of seed {found[0].seed} rose from {rise.first_return:.4g} to "
                f"{rise.last_return:.4g}, but only {rise.success:.0%} of its episodes succeed. "
                "Check the reward with factoriax audit, or train for longer."
            )
