"""From Hydra's overrides to a checked `Config`."""

import contextlib
import copy
import dataclasses
import re
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import ClassVar

import hydra
import jax
import yaml
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.errors import HydraException, MissingConfigException
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from factoriax.common.settings import convert, flatten, parse
from factoriax.errors import InputError, UnknownNameError
from factoriax.game.engine.observations import OBSERVATIONS
from factoriax.game.engine.rewards import REWARDS
from factoriax.game.levels import LEVELS
from factoriax.game.levels.level import LEVEL_REWARDS
from factoriax.trainer.config import defaults, user_files
from factoriax.trainer.config.agent import completed
from factoriax.trainer.config.defaults import CONFIG_MODULE, CONFIG_NAME, SCHEMA
from factoriax.trainer.config.destination import check_local, check_references, folder_of_job
from factoriax.trainer.config.overrides import GROUPS, Overrides, as_hydra_takes_them
from factoriax.trainer.config.schema import Config, DistributedConfig, parse_config
from factoriax.trainer.config.sizes import default_dtype, default_sizes
from factoriax.trainer.config.terms import AUTO, join_typed_terms
from factoriax.trainer.host.cluster import join
from factoriax.trainer.host.hardware import prepare_devices
from factoriax.trainer.plugins import TARGET

# Users and their plug-ins choose keys under these, so an override needs no leading plus.
_OPEN_SECTIONS = (*GROUPS, "wrappers", "members.grid", "members.sample")


class _ConfigDir(SearchPathPlugin):
    """Does what `--config-dir` does. `hydra.searchpath` is read too late for a config's name."""

    folder: ClassVar[Path | None] = None

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if self.folder is not None:
            search_path.append("command-line", f"file://{self.folder}")


def register_choices() -> None:
    """Offers every registered name in its config group. A YAML file of that name comes first."""
    store, unset = ConfigStore.instance(), OmegaConf.create(defaults.unset())
    for section in _OPEN_SECTIONS:
        OmegaConf.set_struct(OmegaConf.select(unset, section), False)
    store.store("defaults", unset)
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
        cause: BaseException | None = error
        while (cause := cause and cause.__context__) is not None:
            if isinstance(cause, InputError):  # from one of our resolvers
                raise InputError(cause) from None
        if unknown := re.match(r"Could not override '([\w.]+)'", str(error)):
            raise _unknown_key(unknown[1]) from None
        if "Cannot merge DictConfig with ListConfig" in str(error) and "In '" in str(error):
            raise user_files.misplaced_list() from None
        lines = [line for line in str(error).splitlines() if not line.startswith("See http")]
        override = getattr(error, "override", None)
        start = f"Cannot read {override!r} (put odd characters in quotes): " if override else ""
        raise InputError(start + "\n".join(lines)) from None


def _unknown_key(key: str) -> InputError:
    section = key.split(".")[0]
    if section in GROUPS:  # these take any key, unless a file has put a name in their place
        return user_files.misplaced_choice(section)
    if key in flatten(SCHEMA):
        return user_files.not_built_on_ours()
    if isinstance(SCHEMA.get(section), dict):
        return UnknownNameError.among("key", key, [f"{section}.{k}" for k in SCHEMA[section]])
    return UnknownNameError.among("key", key, SCHEMA)


def from_hydra(composed: DictConfig, job: DictConfig, joins: bool = True) -> Config:
    """Return the checked settings of a composed config. `job` is Hydra's own config.

    It first joins the cluster and sets up the devices, on which some defaults depend.
    """
    if "format_version" in composed.keys():  # noqa: SIM118 - `in` would resolve the value
        raise InputError(
            "A run's config.yaml cannot be part of another config. To repeat the run, give "
            "--config-path RUN --config-name config."
        )
    with explained():
        with open_dict(root := copy.deepcopy(composed)):
            root.pop("hydra", None)
        user_files.check_files(root, job)
        join_typed_terms(root, job)
        given = set(defaults.given_keys(root, job))
        if root.reward.name == AUTO:  # a run that is resumed keeps the reward that it had
            given.discard("reward.name")
        prepare_devices(convert(int | None, root.devices, "devices"))
        cluster = parse(DistributedConfig, dict(root.distributed), "distributed.")
        if joins and cluster.enabled and not jax.distributed.is_initialized():
            join(cluster.coordinator, cluster.num_processes, cluster.process_id)
        root.total_steps, root.agent.num_envs = default_sizes(root)
        if (dtype := default_dtype(root)) and "dtype" not in defaults.resolved(root)["agent"]:
            root.agent.dtype = dtype
        check_references(root)
        data = defaults.resolved(root)
        for key in ("run_dir", "init_from"):
            check_local(key, data.get(key))
        run_dir = folder_of_job(convert(str | None, data.get("run_dir"), "run_dir"), job)
    data = {key: value for key, value in data.items() if key not in ("tuning", "cpu_sizes")}
    if isinstance(reward := data["reward"], dict) and TARGET in reward:
        # A lone function and its arguments are short for a reward of that one term.
        term = {key: reward.pop(key) for key in [*reward] if key not in SCHEMA["reward"]}
        reward["terms"][name := str(term[TARGET]).rpartition(".")[2]] = term
        given |= flatten(term, f"reward.terms.{name}.").keys()
    trust = convert(bool, data.pop("trust", False), "trust")
    config = parse_config(data | {"agent": completed(data["agent"]), "run_dir": run_dir})
    return dataclasses.replace(config, trust=trust, given=frozenset(given))


def load_config(
    overrides: Overrides = (),
    config_dir: str | Path | None = None,
    config_name: str = CONFIG_NAME,
    joins: bool = True,
) -> Config:
    """Return the checked settings for these overrides. `config_dir` is searched after ours."""
    taken = as_hydra_takes_them(overrides)
    if any(override.startswith("sweep=") for override in taken):
        raise InputError("sweep= is for the training command. From Python, call train in a loop.")
    folder = None if config_dir is None else Path(config_dir).expanduser().resolve()
    if folder is not None and not folder.is_dir():
        raise InputError(f"The config folder {folder} does not exist.")
    register_choices()
    Plugins.instance().register(_ConfigDir)
    outer = GlobalHydra.instance().hydra
    GlobalHydra.instance().hydra, _ConfigDir.folder = None, folder
    try:
        with explained(), hydra.initialize_config_module(CONFIG_MODULE, version_base="1.3"):
            composed = hydra.compose(config_name, taken, return_hydra_config=True)
            return from_hydra(composed, composed.hydra, joins)
    finally:  # a caller's own Hydra application keeps its state
        GlobalHydra.instance().hydra, _ConfigDir.folder = outer, None
