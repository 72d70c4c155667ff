"""The names of groups: the agent, and the settings that tell a group from the others."""

from collections.abc import Mapping, Sequence
from typing import Any

from factoriax.errors import InputError, UnknownNameError
from factoriax.tools.report.runs import CODE, Member

# These say what the task is, so they are compared between agents too.
_TASK_KEYS = ("level.", "reward.", "observation.", "wrappers")
_CHOICES = (".name", "._target_", "wrappers", "reward.terms", CODE)


def varied_keys(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """Return the keys on which some of these settings disagree, from choices to the budget."""
    keys = dict.fromkeys(key for each in settings for key in each)
    varied = [key for key in keys if len({repr(each.get(key)) for each in settings}) > 1]
    return sorted(varied, key=lambda key: (not key.endswith(_CHOICES), key == "total_steps"))


def name_parts(member: Member, level: Sequence[Member]) -> list[str]:
    """Return the parts of a group's name, given one member of it and of each group on its level."""
    others = [other.settings for other in level]
    of_task = [key for key in varied_keys(others) if key.startswith(_TASK_KEYS)]
    telling = _telling(member.settings, others, of_task)
    task_keys = [key for key in telling if not _is_usual(key, member.settings, others)]

    same_agent = [other.settings for other in level if other.agent == member.agent]
    rivals = [o for o in same_agent if all(o.get(k) == member.settings.get(k) for k in of_task)]
    of_agent = varied_keys(rivals)
    agent_keys = _telling(member.settings, rivals, of_agent)
    if len(of_agent) > 1:  # along a single setting, its default is a value like the others
        agent_keys = [key for key in agent_keys if member.defaults.get(key) != member.settings[key]]
    return [member.agent, *(_part(key, member.settings, others) for key in task_keys + agent_keys)]


def _telling(
    own: Mapping[str, Any], others: Sequence[Mapping[str, Any]], keys: Sequence[str]
) -> list[str]:
    """Only as many of the keys as it takes to tell these settings from the others."""
    needed = []
    for key in keys:
        alike = [other for other in others if other.get(key) == own.get(key)]
        if len(alike) < len(others) and key in own:
            needed.append(key)
        others = alike
    return needed


def _is_usual(key: str, own: Mapping[str, Any], others: Sequence[Mapping[str, Any]]) -> bool:
    """Whether most groups have this value. Where a group lacks the key, silence must mean that."""
    values = [other.get(key) for other in others]
    return None not in values and 2 * values.count(own[key]) > len(values)


def _part(key: str, own: Mapping[str, Any], others: Sequence[Mapping[str, Any]]) -> str:
    """`key=value`. Code goes without its module, unless other code has the same name."""
    value = str(own[key])
    if key.endswith("._target_"):
        name = value.rpartition(".")[2]
        namesakes = {o[key] for o in others if str(o.get(key)).rpartition(".")[2] == name}
        value = name if len(namesakes) == 1 else value
    short = key.removesuffix(".name").removesuffix("._target_").removeprefix("agent.")
    return f"{short.replace(f'.{CODE}', ' code')}={value}"


def labelled(parts: Sequence[str], labels: Mapping[str, str]) -> str:
    """Return the user's label for the whole name, or else the name with its parts' labels."""
    whole = labels.get(", ".join(parts)) if len(parts) > 1 else None
    return whole or ", ".join(labels.get(part, part) for part in parts)


def check_labels(labels: Mapping[str, str], levels: Sequence[Sequence[Sequence[str]]]) -> None:
    """Refuse a label that fits no group, or that leaves two groups of a level with one name."""
    every = [parts for names in levels for parts in names]
    known = dict.fromkeys(part for parts in every for part in parts)
    for name, label in labels.items():
        if name not in known and name not in map(", ".join, every):
            raise UnknownNameError.among("name for --label", name, known)
        if not label.strip():
            raise InputError(f"The label for {name!r} is empty.")
    for names in levels:
        taken: dict[str, Sequence[str]] = {}
        for parts in names:
            if taken.setdefault(label := labelled(parts, labels), parts) != parts:
                raise InputError(f"Two groups of one level would have the label {label!r}.")
