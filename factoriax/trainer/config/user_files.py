"""Mistakes in a user's own config files, which Hydra would pass over or fail on obscurely."""

from importlib import resources
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from factoriax.errors import InputError
from factoriax.trainer.config.defaults import CONFIG_MODULE, CONFIG_NAME
from factoriax.trainer.config.overrides import GROUPS
from factoriax.trainer.plugins import TARGET


def _defaults_list(group: str, name: str) -> str:
    return f"`defaults: [{CONFIG_NAME}, {{override {group}: {name}}}, _self_]`"


def misplaced_choice(group: str, value: object = None) -> InputError:
    """Return the error for a file that names a choice under its group's key: `level: mining`."""
    return InputError(
        f"A config file chooses its {group} in its defaults list, and not under `{group}:`. "
        f"Begin it with {_defaults_list(group, value if isinstance(value, str) else 'NAME')}."
    )


def misplaced_list() -> InputError:
    """Return the error for a file that has a list in place of a section: `level: [a, b]`."""
    return InputError(
        "A config file has a list in place of a section of keys. For a mix of levels, begin it "
        f"with {_defaults_list('level', 'mix')}, and list them under level.of."
    )


def not_built_on_ours() -> InputError:
    """Return the error for a file whose defaults list lacks our config, or has it too late."""
    return InputError(
        f"A config file's defaults list must have {CONFIG_NAME} before _self_, and choose its "
        f"level and other groups. Begin it with {_defaults_list('level', 'NAME')}."
    )


def check_files(root: DictConfig, job: DictConfig) -> None:
    """Refuse a config whose files would not do what they say. `job` is Hydra's own config."""
    sources = job.runtime.config_sources
    primary = f"{job.job.config_name.removesuffix('.yaml')}.yaml"
    used = {primary, *(f"{group}/{name}.yaml" for group, name in job.runtime.choices.items())}
    for folder in (Path(source.path) for source in sources if source.provider == "command-line"):
        _check_names(folder, used)
    for file in (Path(source.path, primary) for source in sources if source.schema == "file"):
        if file.is_file():
            _check_order(file)
    _check_sections(root)


def _check_names(folder: Path, used: set[str]) -> None:
    """Hydra searches our files first, so it would pass over a user's of the same name."""
    for name in sorted(used):
        theirs, ours = folder / name, resources.files(CONFIG_MODULE) / name
        if theirs.is_file() and ours.is_file() and ours.read_bytes() != theirs.read_bytes():
            raise InputError(f"A built-in file would be used in place of {theirs}. Rename it.")


def _check_order(file: Path) -> None:
    """Our config has every key, so it would replace all that comes before it."""
    raw: Any = OmegaConf.to_container(OmegaConf.load(file))
    order = [entry for entry in raw.get("defaults", ()) if entry in ("_self_", CONFIG_NAME)]
    if order == ["_self_", CONFIG_NAME] and raw.keys() - {"defaults", "hydra"}:
        raise not_built_on_ours()


def _check_sections(root: DictConfig) -> None:
    raw: Any = OmegaConf.to_container(root)
    if "cpu_sizes" not in raw:
        raise not_built_on_ours()
    if "sweep" in raw:
        raise misplaced_choice("sweep", raw["sweep"])
    for group in GROUPS:
        section, key = raw.get(group), TARGET if group == "agent" else "name"
        # An override of one of its keys turns the file's name into a section of that key alone.
        if not (isinstance(section, dict) and key in section):
            raise misplaced_choice(group, section)
