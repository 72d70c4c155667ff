"""From Hydra's overrides to a checked `Config`."""

import contextlib
import dataclasses
import numbers
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from typing import Any

import hydra
import jax
import numpy as np
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from factoriax import LEVELS, OBSERVATIONS, REWARDS
from factoriax.errors import InputError, UnknownNameError
from factoriax.levels.level import LEVEL_REWARDS
from factoriax.levels.scenarios import SCENARIOS
from factoriax.runs.hardware import prepare_devices
from factoriax.runs.schema import Config, DistributedConfig
from factoriax.settings import convert, flatten, parse

CONFIG_MODULE = "factoriax.configs"
# By default an accelerator makes as many updates as a CPU, of a batch this many times as large.
ACCELERATOR_SCALE = 16

_GROUPS = ("level", "reward", "observation", "agent")
# Users choose the keys under these, so they need no leading plus.
_OPEN_KEYS = (
    "level.shares.",
    "members.grid.",
    "members.sample.",
    "reward._target_",
    "reward.achievement_weights.",
    "reward.terms.",
)
_PATH_KEYS = ("run_dir", "init_from", "level.path", "wandb.group", "wandb.project")
_DEFAULTS = dataclasses.asdict(Config())


@dataclasses.dataclass(frozen=True)
class _CpuSizes:
    """What `total_steps` and `agent.num_envs` default to on a CPU."""

    total_steps: int
    num_envs: int


OmegaConf.register_new_resolver("either", lambda first, second: first or second, replace=True)
# Hydra hands the cache to each job of a sweep, so all of them, requeued or not, read one token.
OmegaConf.register_new_resolver("token", lambda: secrets.token_hex(4), use_cache=True, replace=True)


def register_choices() -> None:
    """Offers every registered name in its config group. A YAML file of that name comes first."""
    store = ConfigStore.instance()
    store.store("defaults", _DEFAULTS)
    names = {"level": LEVELS, "reward": [*LEVEL_REWARDS, *REWARDS], "observation": OBSERVATIONS}
    for group, choices in names.items():
        for name in choices:
            if not (resources.files(CONFIG_MODULE) / group / f"{name}.yaml").is_file():
                store.store(name, {"name": name}, group=group)


def as_hydra_takes_it(argument: str) -> str:
    """Lets an override name a new key in an open mapping, or use another spelling of a name."""
    key, _, value = argument.partition("=")
    if key in _GROUPS and value == "null":
        raise InputError(f"{key} cannot be null. Leave it out for its default.")
    # Hydra would merge the files of a list, the last one winning. A mapping may hold lists.
    if (group := key.lstrip("+")) in _GROUPS and re.match(r"[^{]*\[", value):
        raise InputError(
            f"{group} takes one name, not the list {value}. For a run with each, give the "
            f"training command --multirun {group}=first,second."
        )
    if key == "level" and value in SCENARIOS:
        return f"level={SCENARIOS[value].name}"
    if key == "reward" and value.removesuffix("_reward") in REWARDS:
        return f"reward={value.removesuffix('_reward')}"
    if key in _PATH_KEYS and re.fullmatch(r"[\d_.eE+-]+", value):  # Hydra would read a number
        return f"{key}='{value}'"
    if re.fullmatch(r"reward\.terms\.\w+", key) and re.fullmatch(r"[\d_.eE+,-]+", value):
        return f"++{key}.weight={value}"  # so that the term keeps its other keys
    return f"++{argument}" if key.startswith(_OPEN_KEYS) else argument


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Turns the errors of Hydra, OmegaConf and YAML into short ones that list the choices."""
    try:
        yield
    except MissingConfigException as error:
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        if group.startswith("hydra/"):
            raise InputError(
                f"Hydra has no {group} named {name!r}. Optuna needs the optuna extra, and submitit "
                'the slurm extra: pip install ".[optuna,slurm]".'
            ) from None
        if error.options:
            raise UnknownNameError.among(group, name, error.options) from None
        raise InputError(str(error).splitlines()[0]) from None
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        if unknown := re.match(r"Could not override '([\w.]+)'", str(error)):
            raise _unknown_key(unknown[1]) from None
        lines = [line for line in str(error).splitlines() if not line.startswith("See http")]
        override = getattr(error, "override", None)
        cause = f"Cannot read {override!r} (put odd characters in quotes): " if override else ""
        raise InputError(cause + "\n".join(lines)) from None


def _unknown_key(key: str) -> InputError:
    section = key.split(".")[0]
    if isinstance(_DEFAULTS.get(section), dict):
        return UnknownNameError.among("key", key, [f"{section}.{k}" for k in _DEFAULTS[section]])
    return UnknownNameError.among("key", key, _DEFAULTS)


def from_hydra(composed: DictConfig) -> Config:
    """Also joins the cluster and sets up the devices, on which default sizes depend."""
    with explained():
        cluster = OmegaConf.to_container(composed.distributed, resolve=True)
        devices = convert(int | None, composed.devices, "devices")
        prepare_devices(parse(DistributedConfig, cluster, "distributed."), devices)
        data: Any = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    if isinstance(data["reward"], dict) and "_target_" in data["reward"]:
        # A lone function and its arguments are short for a reward of that one term.
        term = {k: data["reward"].pop(k) for k in [*data["reward"]] if k not in _DEFAULTS["reward"]}
        data["reward"]["terms"][str(term["_target_"]).rpartition(".")[2]] = term
    sizes = parse(_CpuSizes, data.pop("cpu_sizes"), "cpu_sizes.")
    scale = 1 if jax.default_backend() == "cpu" else ACCELERATOR_SCALE
    for section, key in ((data, "total_steps"), (data["agent"], "num_envs")):
        if section[key] is None:
            section[key] = scale * getattr(sizes, key)
    return parse(Config, data)


def load_config(overrides: Sequence[str] = ()) -> Config:
    """The config that these command-line overrides give."""
    if any(override.startswith("sweep=") for override in overrides):
        raise InputError("sweep= is for the training command. From Python, call train in a loop.")
    register_choices()
    # A caller's own Hydra application keeps its state.
    outer, GlobalHydra.instance().hydra = GlobalHydra.instance().hydra, None
    try:
        with explained(), hydra.initialize_config_module(CONFIG_MODULE, version_base="1.3"):
            composed = hydra.compose("train", [as_hydra_takes_it(o) for o in overrides])
    finally:
        GlobalHydra.instance().hydra = outer
    return from_hydra(composed)


def as_overrides(settings: Mapping[str, Any]) -> list[str]:
    """Overrides from a mapping, whose keys may be nested or dotted. Text stays text."""
    with explained():  # reading a DictConfig resolves its interpolations
        flat = flatten(settings)
        if "level" not in flat and "level.name" in flat:  # so that the level brings its settings
            flat["level"] = flat.pop("level.name")
        return [
            f"{key}={value if key in _GROUPS and isinstance(value, str) else _spelled(value)}"
            for key, value in flat.items()
        ]


def _spelled(value: Any) -> str:
    if hasattr(value, "__array__"):
        value = np.asarray(value)
        value = list(value) if value.ndim else value[()]
    if value is None or isinstance(value, numbers.Number | np.bool_):
        return "null" if value is None else str(value)
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{_spelled(item)}" for key, item in value.items()) + "}"
    if isinstance(value, Sequence) and not isinstance(value, str):
        return f"[{','.join(map(_spelled, value))}]"
    text = re.sub(r"(\\*)\$\{", r"\1\1\\${", str(value))  # OmegaConf's escapes
    return QuotedString(text, Quote.single).with_quotes()
