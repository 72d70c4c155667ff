"""What makes two runs the same: settings, the order of wrappers, level files and plug-in code.

Resuming, reports, sweeps and W&B all compare runs by this, and by nothing of their own.
"""

import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from factoriax.common.settings import flatten
from factoriax.errors import InputError
from factoriax.trainer.building.levels import with_level_files
from factoriax.trainer.config.agent import completed
from factoriax.trainer.config.schema import Config, as_data
from factoriax.trainer.plugins import TARGET
from factoriax.trainer.storage.plugin_code import changed_targets, digests, short_digest
from factoriax.trainer.storage.trust import has_plugins

# These say where and how often a run writes, which changes none of its results.
_OF_OUTPUTS = ("run_dir", "log", "checkpoint", "replay", "wandb", "distributed")
# A run stays the same run when a resume changes these.
_OF_A_RESUME = ("total_steps", "devices", "eval", "stop.target", "stop.seconds")


@dataclasses.dataclass(frozen=True)
class Identity:
    """What bears on a run's results. A `Plan` has one, and `RunFolder.identity` reads one."""

    settings: Mapping[str, Any]  # all that bear on results, by their dotted keys
    code: Mapping[str, str]  # each plug-in's digest, by its target, where it is known

    @property
    def digest(self) -> str:
        """A short name for the run, which a resume does not change."""
        code = {target: short_digest(digest) for target, digest in self.code.items()}
        lasting = _without(self.settings, _OF_A_RESUME), code
        return hashlib.sha256(canonical(lasting).encode()).hexdigest()[:16]

    def without(self, *keys: str) -> "Identity":
        """Leave out these settings, and those under them."""
        return Identity(_without(self.settings, keys), self.code)

    def differences(self, other: "Identity") -> list[str]:
        """Return the keys whose values differ, even those that a resume may change."""
        old, new = other.settings, self.settings
        unequal = [key for key in {**old, **new} if repr(old.get(key)) != repr(new.get(key))]
        return [key for key in unequal if canonical(old.get(key)) != canonical(new.get(key))]

    def changes_from(self, earlier: "Identity") -> list[str]:
        """Say in words why this cannot go on with the earlier run. If it can, the list is empty."""
        changes = [
            f"{key} was {earlier.settings.get(key)} and is now {self.settings.get(key)}"
            for key in self.without(*_OF_A_RESUME).differences(earlier.without(*_OF_A_RESUME))
        ]
        edited = changed_targets(earlier.code, self.code)
        return changes + [f"the code of {target} has changed" for target in edited]


def identity_of(config: Config, code: Mapping[str, str] | None = None) -> Identity:
    """Return the identity of these settings, with the digests of plug-ins that are in `code`.

    Without `code`, it imports the plug-ins to digest them, so the settings must be trusted.
    """
    terms = {name: _spelled_out(term) for name, term in config.reward.terms.items()}
    config = dataclasses.replace(
        config,
        level=with_level_files(config.level, _by_contents),
        reward=dataclasses.replace(config.reward, terms=terms),
    )
    flat = _without(flatten(settings_in_effect(config)), _OF_OUTPUTS)
    settings = {
        key: "null" if value is None else _as_lists(value)
        for key, value in flat.items()
        if value is not None or _is_an_argument(key, flat, config)
    }
    # An entry may have no settings of its own. Wrappers act in their order, and that of the
    # members' keys decides which seed gets which values, while terms are only added up.
    listed: dict[str, Iterable[str]] = {
        "wrappers": [name for name, section in config.wrappers.items() if section is not None],
        "reward.terms": sorted(config.reward.terms),
        "members.grid": flatten(config.members.grid),
        "members.sample": flatten(config.members.sample),
        "members.each": sorted(flatten(config.members.each)),
    }
    settings |= {key: "+".join(names) for key, names in listed.items() if names}
    return Identity(settings, digests(config) if code is None else code)


def settings_in_effect(config: Config) -> dict[str, Any]:
    """Return a config's data with nothing that the run ignores. It calls no plug-in."""
    data = as_data(config)
    data["agent"] = _completed(data["agent"])
    if not config.searches:  # a level brings these whether or not the run searches
        del data["search"]
    return data


def canonical(data: Any) -> str:
    """Return the same text for equal data, in whatever order, and with 1.0 written as 1."""

    def number(text: str) -> float:
        return int(value) if (value := float(text)).is_integer() else value

    plain = json.loads(json.dumps(data, default=str), parse_float=number)
    return json.dumps(plain, sort_keys=True)


def file_digest(path: str) -> str | None:
    """Return a short digest of a file's contents, or None if there is no such file."""
    file = Path(path).expanduser()
    return hashlib.sha256(file.read_bytes()).hexdigest()[:12] if file.is_file() else None


def _completed(agent: dict[str, Any]) -> dict[str, Any]:
    """An earlier release's run lacks the settings that our algorithms have gained since."""
    if not agent or has_plugins({TARGET: agent[TARGET]}):
        return agent
    if not (foreign := {key: value for key, value in agent.items() if has_plugins(value)}):
        return completed(agent)
    with contextlib.suppress(InputError):  # the other settings may be valid only with these
        return completed({key: agent[key] for key in agent if key not in foreign}) | foreign
    return agent


def _by_contents(path: str) -> str:
    """Return what stands for a level file, which may move, or change where it is."""
    return f"the level file {digest}" if (digest := file_digest(path)) else path


def _spelled_out(term: Any) -> dict[str, Any]:
    """A reward's term may be written as its weight alone, or without it."""
    given = term if isinstance(term, dict) else {} if term is None else {"weight": term}
    return {"weight": 1.0} | given


def _without(settings: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    starts = tuple(f"{key}." for key in keys)
    return {key: value for key, value in settings.items() if not f"{key}.".startswith(starts)}


def _as_lists(value: Any) -> Any:
    return [_as_lists(item) for item in value] if isinstance(value, list | tuple) else value


def _is_an_argument(key: str, flat: Mapping[str, Any], config: Config) -> bool:
    """Whether a plug-in is called with this key, so that null is not the same as leaving it out."""
    section, _, name = key.rpartition(".")
    if section in ("level", "observation"):
        return name in getattr(config, section).arguments
    return section != "agent" and has_plugins({TARGET: flat.get(f"{section}.{TARGET}")})
