"""Checks on what a run's files hold, which anything may have cut short or edited."""

import contextlib
from collections.abc import Iterator
from typing import Any

import yaml

from factoriax.errors import InputError

FORMAT_VERSION = 3  # of config.yaml, metrics.jsonl, seconds.jsonl and summary.json together
_LARGEST = 1e39  # above any float32, which is what a run's figures are made of
_MAX_DEPTH, _MAX_VALUES = 32, 1_000_000
_FAULTS = (ValueError, TypeError, LookupError, AttributeError, OverflowError, yaml.YAMLError)


class _NewerFormatError(InputError):
    pass


@contextlib.contextmanager
def reading(what: object) -> Iterator[None]:
    """Turns whatever odd contents raise into a short error that names the file."""
    try:
        yield
    except _NewerFormatError as error:
        raise InputError(f"{what} has format {error}: it needs a newer release.") from None
    except RecursionError:
        raise InputError(f"{what} is damaged: it is nested too deeply.") from None
    except _FAULTS as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).split("\n")[0]
        raise InputError(f"{what} is damaged: {cause.rstrip('.')}.") from None


def check_version(version: object) -> None:
    if not 1 <= _whole(version, "format_version") <= FORMAT_VERSION:
        raise _NewerFormatError(version)


def check_size(data: Any) -> None:
    """YAML's aliases let a small file hold an endless tree."""
    level = [data]
    for _ in range(_MAX_DEPTH):
        parts = [p.values() if isinstance(p, dict) else p for p in level if _holds_more(p)]
        if sum(map(len, parts)) > _MAX_VALUES:
            raise ValueError("it holds too many values")
        level = [value for part in parts for value in part]
    if level:
        raise RecursionError


def check_agent(agent: dict[str, Any]) -> None:
    """What is read of it without its class."""
    if not isinstance(agent["_target_"], str):
        raise TypeError("agent._target_ is not a name")
    if not all(_whole(agent[key], f"agent.{key}") for key in ("num_envs", "rollout_steps")):
        raise ValueError("an update has no steps")


def checked_row(row: Any) -> dict[str, Any]:
    for key in ("seed", "env_steps"):
        _whole(_mapping(row)[key], key)
    _check_figures(row, [key for key in row if "/" in key])
    return _mapping(row)


def checked_seconds(line: Any) -> dict[str, Any]:
    _whole(_mapping(line)["env_steps"], "env_steps")
    if type(seconds := line["seconds"]) not in (int, float) or not 0 <= seconds < _LARGEST:
        raise ValueError(f"seconds cannot be {seconds!r:.40}")
    return _mapping(line)


def checked_summary(summary: Any) -> dict[str, Any]:
    check_version(_mapping(summary)["format_version"])
    check_size(summary)
    _whole(summary["env_steps"], "env_steps")
    for figures in summary["eval"].get("per_seed", [summary["eval"]]):
        _check_figures(figures, ["score", "success_rate", "return"])
    for member in summary["members"]:
        _whole(member["seed"], "seed")
        _check_figures(member["settings"], list(member["settings"]))
    return _mapping(summary)


def checked_code(code: Any) -> dict[str, str]:
    if not all(isinstance(digest, str) for digest in _mapping(code).values()):
        raise TypeError("a digest of code is not text")
    return _mapping(code)


def _holds_more(value: object) -> bool:
    return isinstance(value, dict | list | tuple)


def _mapping(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise TypeError("it is not a mapping")
    return value


def _whole(value: object, name: str) -> int:
    if type(value) is not int or not 0 <= value < 2**63:
        raise ValueError(f"{name} cannot be {value!r:.40}")
    return value


def _check_figures(figures: dict[str, Any], keys: list[str]) -> None:
    for key in keys:
        value = figures[key]
        if value is not None and not (isinstance(value, int | float) and abs(value) < _LARGEST):
            raise ValueError(f"{key} cannot be {value!r:.40}")
