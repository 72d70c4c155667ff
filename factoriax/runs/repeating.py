"""A run's own `config.yaml`, as the config of a new run."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

from factoriax.config.defaults import CONFIG_NAME
from factoriax.config.overrides import Overrides, as_hydra_takes_them, as_overrides
from factoriax.plugins import TARGET
from factoriax.settings import flatten
from factoriax.storage.folder import RunFolder, settings_in_effect
from factoriax.storage.trust import require_trust

_NOT_REPEATED = ("run_dir.", "distributed.")


def command_for(
    overrides: Overrides, config_dir: str | Path | None, config_name: str
) -> tuple[list[str], str | Path | None, str]:
    """Return the arguments for `load_config`, with a file that a run wrote as overrides."""
    taken = as_hydra_takes_them(overrides)
    if config_dir is not None:
        file = Path(config_dir).expanduser() / f"{config_name.removesuffix('.yaml')}.yaml"
        if file.is_file() and re.search(rb"(?m)^\W*format_version:", file.read_bytes()):
            return _repeated(file, taken), None, CONFIG_NAME
    return taken, config_dir, config_name


def _repeated(file: Path, overrides: Sequence[str]) -> list[str]:
    """The file's settings as overrides, less the keys and groups that these overrides set.

    Hydra never sees the file itself, whose text it would take for interpolations.
    """
    config = RunFolder(file.parent, file.name).read_config()
    typed = {key.lstrip("+~"): value for key, _, value in (o.partition("=") for o in overrides)}
    require_trust(config, file, typed.get("trust", "").lower() == "true")
    if config.wandb.mode == "online":  # whose file it is must not decide what is uploaded
        config = dataclasses.replace(config, wandb=dataclasses.replace(config.wandb, mode="auto"))
    # A stored wrapper stays, so that it keeps its place; the later override has the last word.
    dropped = (*_NOT_REPEATED, *(f"{key}." for key in typed if not key.startswith("wrappers.")))
    stored = flatten(settings_in_effect(config), keep_empty=True)
    kept = {key: value for key, value in stored.items() if not f"{key}.".startswith(dropped)}
    if "level.name" in kept:
        kept = {"level": "custom" if kept[f"level.{TARGET}"] else kept["level.name"]} | kept
    # With the two signs, a term that is a bare weight stays one, as it was stored.
    own = [re.sub(r"^(?=reward\.terms\.)", "++", override) for override in as_overrides(kept)]
    return [*as_hydra_takes_them(own), *overrides]
