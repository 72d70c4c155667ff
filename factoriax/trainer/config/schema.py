"""A run's settings as frozen dataclasses, with their defaults. `docs/training.md` explains each.

A field here is all that a new key needs: Hydra offers it, and it is checked, stored and compared.
If it changes no result, name it in `_OF_OUTPUTS` in `storage/identity.py`.

A stored `config.yaml` that lacks a key gets the default here, so a new key's default must keep
the behaviour that runs had without it. `distributed.process_id` stays the last key: a file without
it was cut short.
"""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import field
from typing import Any, Literal, get_args

from factoriax.common.settings import bounded, convert, parse
from factoriax.errors import InputError
from factoriax.game.engine.constants import MAX_PLAYERS
from factoriax.game.engine.params import RULES_VERSION
from factoriax.trainer.host.hardware import MAX_DEVICES
from factoriax.trainer.plugins import TARGET

MAX_SEED = 2**31 - 1
MAX_MEMBERS = 1024
GROUPS = ("level", "reward", "observation", "agent")  # Hydra's groups, each a section of `Config`
# As a `reward.name`, it stands for the level's default until the level is built. No run stores it.
AUTO = "auto"
Measure = Literal["success_then_score", "score", "return", "success_rate"]  # of one validation
CostObjective = Literal["steps_to_target", "seconds_to_target"]


@dataclasses.dataclass(frozen=True)
class LevelConfig:
    name: str = "custom"  # a choice of the group `level` sets another
    layout: Literal["random", "fixed"] = "random"
    max_timesteps: int | None = bounded(None, 1, 2**31 - 1)
    players: int | None = bounded(None, 1, MAX_PLAYERS)
    rules_version: int = bounded(RULES_VERSION, 1, RULES_VERSION)
    path: str | None = None  # level=file
    id: str | None = None  # level=gymnax and level=navix
    width: int | None = None  # these three for level=open_world
    height: int | None = None
    shares: dict[str, float] = field(default_factory=dict)
    of: tuple[Any, ...] | None = None  # these two for level=mix
    weights: tuple[float, ...] | None = None
    mode: Literal["blueprint", "embodied"] | None = None  # these three for factory levels
    missing: Literal["all", "any"] | int | None = None
    tasks: int | None = None
    _target_: str | None = None
    arguments: dict[str, Any] = field(default_factory=dict)  # the other keys beside `_target_`


@dataclasses.dataclass(frozen=True)
class RewardConfig:
    name: str | None = None
    terms: dict[str, Any] = field(default_factory=dict)
    achievement_weights: dict[str, float] = field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class ObservationConfig:
    name: str | None = None
    radius: int | None = bounded(None, 0, 256)
    targets: int | None = bounded(None, 0, 256)
    levels: tuple[str, ...] | None = None
    _target_: str | None = None
    arguments: dict[str, Any] = field(default_factory=dict)  # the other keys beside `_target_`


@dataclasses.dataclass(frozen=True)
class SearchConfig:
    steps: int = bounded(2_000_000, 1000)
    aim: Literal["goal", "return"] = "goal"
    layouts: int = bounded(256, 1, 65_536)


@dataclasses.dataclass(frozen=True)
class MembersConfig:
    grid: dict[str, Any] = field(default_factory=dict)
    sample: dict[str, Any] = field(default_factory=dict)
    samples: int = bounded(8, 1, MAX_MEMBERS)
    each: dict[str, Any] = field(default_factory=dict)  # lists of one length, read side by side


@dataclasses.dataclass(frozen=True)
class Interval:
    every_steps: int | None = bounded(None, 1)


@dataclasses.dataclass(frozen=True)
class EvalConfig(Interval):
    episodes: int = bounded(256, 1, 65_536)
    greedy: bool = False


@dataclasses.dataclass(frozen=True)
class StopConfig:
    target: float | None = None
    seconds: float | None = None
    measure: Measure | None = None  # what the target is of, where the objective is a cost


@dataclasses.dataclass(frozen=True)
class CheckpointConfig(Interval):
    keep: int = bounded(2, 2)  # the newest may turn out damaged


@dataclasses.dataclass(frozen=True)
class ReplayConfig(Interval):
    enabled: bool = True


@dataclasses.dataclass(frozen=True)
class WandbConfig:
    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    project: str | None = None
    entity: str | None = None
    group: str | None = None
    tags: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class DistributedConfig:
    enabled: bool = False
    coordinator: str | None = None
    num_processes: int | None = bounded(None, 1)
    process_id: int | None = bounded(None, 0)


@dataclasses.dataclass(frozen=True)
class Command:
    """What the user asked for, as opposed to the settings that came of it.

    A run stores `choices` and `overrides` as a record. Read back, they are another person's text:
    they name the run in a report, and nothing parses them or hands them to Hydra.

    Attributes:
        choices: The file that Hydra chose in each of `GROUPS`, or None where it chose none.
        overrides: The overrides that Hydra applied, in their order.
        given: The dotted keys that the overrides or the user's own files set. It is None for
            stored settings, in which every key counts as given.
        trust: Whether the user said that stored runs may call the code that they name.
    """

    choices: Mapping[str, str | None] = field(default_factory=dict)
    overrides: tuple[str, ...] = ()
    given: frozenset[str] | None = None
    trust: bool = False


@dataclasses.dataclass(frozen=True)
class Config:
    """Every setting of a run, checked. `runs/planning.py` adds those that its levels decide."""

    seed: int = bounded(0, 0, MAX_SEED - MAX_MEMBERS)
    num_seeds: int = bounded(1, 1, MAX_MEMBERS)
    total_steps: int = bounded(2_000_000, 0)
    run_dir: str | None = None
    init_from: str | None = None
    init_members: Literal["best", "own"] = "best"
    objective: Literal["auto", Measure, CostObjective] = "auto"
    devices: int | None = bounded(None, 1, MAX_DEVICES)
    level: LevelConfig = field(default_factory=LevelConfig)
    reward: RewardConfig = field(default_factory=RewardConfig)
    observation: ObservationConfig = field(default_factory=ObservationConfig)
    agent: dict[str, Any] = field(default_factory=dict)  # `_target_` and that class's settings
    skills: bool = False
    wrappers: dict[str, Any] = field(default_factory=dict)  # by a name each, from the inside out
    search: SearchConfig = field(default_factory=SearchConfig)
    members: MembersConfig = field(default_factory=MembersConfig)
    log: Interval = field(default_factory=Interval)
    eval: EvalConfig = field(default_factory=EvalConfig)
    stop: StopConfig = field(default_factory=StopConfig)
    checkpoint: CheckpointConfig = field(default_factory=CheckpointConfig)
    replay: ReplayConfig = field(default_factory=ReplayConfig)
    wandb: WandbConfig = field(default_factory=WandbConfig)
    distributed: DistributedConfig = field(default_factory=DistributedConfig)
    command: Command = field(default_factory=Command, compare=False, repr=False)  # no setting

    def sets(self, key: str) -> bool:
        """Return whether the user gave this key, or one under it."""
        given = self.command.given
        return given is None or any(f"{one}.".startswith(f"{key}.") for one in given)

    @property
    def learns(self) -> bool:
        """Whether the run trains. Planning gives an algorithm that learns nothing no steps."""
        return self.total_steps > 0

    @property
    def ranks_by_cost(self) -> bool:
        """Whether the objective is the steps or the seconds that it takes to reach the target."""
        return self.objective in get_args(CostObjective)

    @property
    def is_timed(self) -> bool:
        """Whether the seconds of training decide the run's rank or its end."""
        return self.objective == "seconds_to_target" or self.stop.seconds is not None

    @property
    def measure(self) -> str:
        """What a validation is judged by, in a plan or a stored run. It is never a cost."""
        return self.stop.measure or self.objective

    @property
    def searches(self) -> bool:
        return self.learns and self.agent.get("curriculum", {}).get("source") == "search"

    @property
    def steps_per_update(self) -> int:
        return int(self.agent["num_envs"] * self.agent["rollout_steps"])

    @property
    def budget(self) -> int:
        """The number of whole updates that `total_steps` pays for."""
        return self.total_steps // self.steps_per_update


# Beside a `_target_`, these keys stay ours, and all others are its arguments.
_KEPT = {
    "level": ("name", "layout", "max_timesteps", "players", "rules_version", TARGET),
    "observation": ("name", "radius", "targets", "levels", TARGET),
}


def _gathered(data: Any, section: str, key: str) -> dict[str, Any]:
    """Return a section with the keys that are its `_target_`'s moved under `arguments`."""
    data, defaults = convert(dict, data, key), as_data(Config())[section]
    if not data.get(TARGET):
        if "arguments" in data:
            raise InputError(f"Unknown key '{key}.arguments'.")
        return dict(data)
    ours = {k: v for k, v in data.items() if k in _KEPT[section]}
    given = {k: v for k, v in data.items() if k not in ours and (k, v) not in defaults.items()}
    return ours | {"arguments": given}


def parse_level(data: Any, key: str = "level") -> LevelConfig:
    return parse(LevelConfig, _gathered(data, "level", key), f"{key}.")


def parse_config(data: Mapping[str, Any]) -> Config:
    """Return the settings that plain data holds. A missing key takes its default."""
    if of_a_command := data.keys() & {"trust", "command"}:
        raise InputError(f"Unknown key {min(of_a_command)!r}.")
    return parse(Config, {**data, **{k: _gathered(data.get(k, {}), k, k) for k in _KEPT}})


def with_data(config: Config, data: Mapping[str, Any]) -> Config:
    """Return these settings, as ones that the config's command asked for."""
    return dataclasses.replace(parse_config(data), command=config.command)


def as_data(config: Config) -> dict[str, Any]:
    """Return the settings as plain data, as a user would write it and `parse_config` reads it."""
    data = {key: value for key, value in dataclasses.asdict(config).items() if key != "command"}
    for section in _KEPT:
        arguments = data[section].pop("arguments")
        data[section] |= arguments
    return data


def check_local(key: str, path: object) -> None:
    """Refuse a URL or an empty text as a folder. `Path` would read `gs://a` as a folder `gs:`."""
    if path == "" or re.match(r"[A-Za-z][\w+.-]+:/", str(path)):
        raise InputError(
            f"{key} must name a folder on this machine or a mounted drive, not {path!r}."
        )
