"""From Hydra's overrides to a checked `Config`."""

import contextlib
import dataclasses
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import hydra
import jax
import yaml
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from factoriax import LEVELS, OBSERVATIONS, REWARDS
from factoriax.errors import InputError, UnknownNameError
from factoriax.factories import FACTORY_LEVELS
from factoriax.levels.level import LEVEL_REWARDS
from factoriax.plugins import TARGET
from factoriax.runs import agent_defaults
from factoriax.runs.algorithms import PPO, completed
from factoriax.runs.hardware import prepare_devices
from factoriax.runs.overrides import as_hydra_takes_them, as_overrides
from factoriax.runs.process import say
from factoriax.runs.schema import Config, DistributedConfig, SearchConfig, as_data, parse_config
from factoriax.settings import bounded, convert, parse

CONFIG_MODULE = "factoriax.configs"
# By default an accelerator makes as many updates as a CPU, of a batch this many times as large.
ACCELERATOR_SCALE = 16

_DEFAULTS = as_data(Config())


@dataclasses.dataclass(frozen=True)
class _CpuSizes:
    """What `total_steps` and `agent.num_envs` default to on a CPU."""

    total_steps: int | None  # None for a mix: the sum of its levels'
    num_envs: int
    budget_factor: int = bounded(1, 1)  # of that default, for an algorithm that needs more


OmegaConf.register_new_resolver("either", lambda first, second: first or second, replace=True)
# Hydra hands the cache to each job of a sweep, so all of them, requeued or not, read one token.
OmegaConf.register_new_resolver("token", lambda: secrets.token_hex(4), use_cache=True, replace=True)


def register_choices() -> None:
    """Offers every registered name in its config group. A YAML file of that name comes first."""
    store = ConfigStore.instance()
    defaults = OmegaConf.create(_DEFAULTS | {"agent": {TARGET: PPO, **agent_defaults.unset()}})
    for section in ("level", "observation", "agent"):  # a plug-in brings keys of its own
        OmegaConf.set_struct(defaults[section], False)
    store.store("defaults", defaults)
    names = {"level": LEVELS, "reward": [*LEVEL_REWARDS, *REWARDS], "observation": OBSERVATIONS}
    for group, choices in names.items():
        for name in choices:
            if not (resources.files(CONFIG_MODULE) / group / f"{name}.yaml").is_file():
                store.store(name, {"name": name}, group=group)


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
        if group.partition("/")[0] == "level" and name.endswith((".yaml", ".yml", ".json")):
            raise InputError("A level file is given as level=file level.path=FILE.") from None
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
        agent = agent_defaults.resolved(composed)
        data: Any = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    del data["tuning"]
    if isinstance(data["reward"], dict) and "_target_" in data["reward"]:
        # A lone function and its arguments are short for a reward of that one term.
        term = {k: data["reward"].pop(k) for k in [*data["reward"]] if k not in _DEFAULTS["reward"]}
        data["reward"]["terms"][str(term["_target_"]).rpartition(".")[2]] = term
    sizes = parse(_CpuSizes, data.pop("cpu_sizes"), "cpu_sizes.")
    scale = 1 if jax.default_backend() == "cpu" else ACCELERATOR_SCALE
    if agent.get("num_envs") is None:
        agent["num_envs"] = scale * sizes.num_envs
    if data["total_steps"] is None:
        mixed = data["level"].get("of")
        budgets = map(_cpu_budget, mixed if isinstance(mixed, list) else [])
        budget = sizes.total_steps or sum(budgets) or Config.total_steps
        data["total_steps"] = scale * sizes.budget_factor * budget
    return parse_config(data | {"agent": completed(agent)})


def _cpu_budget(level: object) -> int:
    """The steps that a level of a mix gets by itself."""
    known = *LEVELS, *FACTORY_LEVELS
    if not (isinstance(level, str) and level in known and (file := _level_yaml(level)).is_file()):
        return Config.total_steps
    return int(float(yaml.safe_load(file.read_bytes())["cpu_sizes"]["total_steps"]))


def warn_of_unused_search(config: Config) -> None:
    """A level's own settings pass, since they come whether or not a run searches."""
    file = _level_yaml(config.level.name)
    own: Any = OmegaConf.create(file.read_text("utf-8") if file.is_file() else {})
    usual = SearchConfig(), parse(SearchConfig, dict(own.get("search", {})), "search.")
    if config.search not in usual and not config.searches:
        say("Warning: search.* is ignored, since agent.curriculum.source is not search.")


def _level_yaml(name: str) -> Any:
    return resources.files(CONFIG_MODULE) / "level" / f"{name}.yaml"


def check_config_dir(folder: Path) -> None:
    """Hydra searches our files first, so it would pass over a user's of the same name."""
    if not folder.is_dir():
        raise InputError(f"The config folder {folder} does not exist.")
    for path in (*folder.glob("*.yaml"), *folder.glob("*/*.yaml")):
        ours = resources.files(CONFIG_MODULE) / path.relative_to(folder).as_posix()
        if ours.is_file() and ours.read_bytes() != path.read_bytes():
            say(f"Warning: {path} is ignored, since a built-in file has its name. Rename it.")


def load_config(
    overrides: Mapping[str, Any] | Sequence[str] = (),
    config_dir: str | Path | None = None,
    config_name: str = "train",
) -> Config:
    """The config that these overrides give. `config_dir` is searched after our own files."""
    with explained():  # reading a DictConfig resolves its interpolations
        typed = as_overrides(overrides) if isinstance(overrides, Mapping) else overrides
    if any(override.startswith("sweep=") for override in typed):
        raise InputError("sweep= is for the training command. From Python, call train in a loop.")
    taken = as_hydra_takes_them(typed)
    if config_dir is not None:
        check_config_dir(folder := Path(config_dir).expanduser().resolve())
    register_choices()
    # A caller's own Hydra application keeps its state.
    outer, GlobalHydra.instance().hydra = GlobalHydra.instance().hydra, None
    try:
        with explained(), hydra.initialize_config_module(CONFIG_MODULE, version_base="1.3"):
            if config_dir is not None:
                # As `--config-dir` does. `hydra.searchpath` is read too late for `config_name`.
                loader: Any = GlobalHydra.instance().config_loader()
                loader.get_search_path().prepend(
                    "command-line", f"file://{folder}", SearchPathQuery(provider="schema")
                )
                loader.repository.initialize_sources(loader.get_search_path())
            composed = hydra.compose(config_name, taken)
    finally:
        GlobalHydra.instance().hydra = outer
    return from_hydra(composed)
