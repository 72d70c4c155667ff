"""What a run takes over from the one that it resumes, or from `init_from`."""

from collections.abc import Sequence
from typing import Any

from factoriax.common.settings import flatten
from factoriax.errors import InputError
from factoriax.trainer.building.algorithms import bound
from factoriax.trainer.config.agent import completed
from factoriax.trainer.config.overrides import as_overrides
from factoriax.trainer.config.schema import Config, as_data, with_data
from factoriax.trainer.config.terms import AUTO
from factoriax.trainer.host.hardware import devices_of_each_process
from factoriax.trainer.host.process import say
from factoriax.trainer.loop.algorithm import Algorithm, Weights
from factoriax.trainer.loop.contract import weights_like
from factoriax.trainer.loop.tasks import Task
from factoriax.trainer.plugins import TARGET
from factoriax.trainer.runs.inherited import (
    check_wandb_settings,
    in_typed_order,
    without_destination,
)
from factoriax.trainer.storage import transfer
from factoriax.trainer.storage.checkpoints import Checkpoint, MisfitError
from factoriax.trainer.storage.folder import RunFolder
from factoriax.trainer.storage.saved_run import SavedRun, stored_vocabulary, stored_weights
from factoriax.trainer.storage.trust import plugins_of, require_trust


def with_earlier_settings(config: Config) -> Config:
    """With what the command leaves unset from the run that it resumes, or else with the inputs
    that the weights of `init_from` expect.
    """
    check_wandb_settings(config.wandb)
    folder = RunFolder(config.run_dir) if config.run_dir else None
    if folder is not None and folder.holds_results():
        return _resumed(config, folder)
    if config.init_from is not None:
        return transfer.with_inputs_of(SavedRun(config.init_from, config.trust).config, config)
    if config.init_members != "best":
        raise InputError("init_members needs init_from, the run to start from.")
    return config


def _resumed(config: Config, folder: RunFolder) -> Config:
    def merged(old: dict[str, Any], new: dict[str, Any], prefix: str) -> dict[str, Any]:
        def value_of(key: str) -> Any:
            both = isinstance(new[key], dict) and isinstance(old.get(key), dict)
            return merged(old[key], new[key], f"{prefix}{key}.") if both else new[key]

        typed = {key: value_of(key) for key in new if config.sets(f"{prefix}{key}")}
        if prefix == "wrappers.":  # an argument alone says nothing of its wrapper's place
            named = [key for key in typed if config.sets(f"{prefix}{key}.{TARGET}")]
            return in_typed_order(old | typed, named)
        is_ordered = prefix.startswith(("members.grid.", "members.sample."))
        return in_typed_order(old | typed, list(typed)) if is_ordered else old | typed

    chosen = [key for key in ("wandb.entity", "wandb.project") if config.sets(key)]
    earlier = without_destination(folder.read_config(), chosen)
    old, new = as_data(earlier), as_data(config)
    data = merged(old, new, "") | {key: new[key] for key in ("run_dir", "distributed")}
    if _subject(data) != _subject(old):
        return config  # its settings would mean nothing here, and the folder refuses the command
    if (data["devices"] or 0) > devices_of_each_process():
        data["devices"] = config.devices
    require_trust(with_data(config, data), folder.path, config.trust)
    data["agent"] = completed(data["agent"])
    usual = flatten(new)
    kept = {k: v for k, v in flatten(data).items() if usual.get(k) not in (None, "auto", v)}
    if config.reward.name == AUTO and earlier.reward.terms and not earlier.reward.name:
        kept["reward.name"] = None  # its terms stand alone
    if kept:
        say(f"Note: this run keeps its own {' '.join(as_overrides(kept))}")
    return with_data(config, data)


def _subject(data: dict[str, Any]) -> tuple[str, str]:
    """The level and the algorithm, on which the meaning of the other keys depends."""
    return data["level"][TARGET] or data["level"]["name"], data["agent"][TARGET]


def check_plugins_fit(
    config: Config, algorithm: Algorithm, tasks: Sequence[Task], checkpoint: Checkpoint, seeds: int
) -> None:
    """By tracing alone. A user's code may have changed where no stored digest shows it."""
    if not plugins_of(config):
        return
    try:
        like = weights_like(bound(algorithm, tasks, stored_vocabulary(checkpoint)))
        stored_weights(checkpoint, "state-weights", like, seeds)
    except MisfitError as error:
        advice = "Restore the code to resume, or use another run_dir."
        raise MisfitError(f"{error} {advice}") from None


def starting_point(
    config: Config, algorithm: Algorithm, tasks: Sequence[Task], checkpoint: Checkpoint | None
) -> tuple[Algorithm, Weights | None]:
    """The algorithm with its vocabulary, and the weights of `init_from` if it starts from them."""
    weights = None
    if checkpoint is not None:
        vocabulary = stored_vocabulary(checkpoint)
    elif config.init_from is not None:
        vocabulary, weights = transfer.first_weights(config, tasks)
    else:
        vocabulary = transfer.vocabulary_for(algorithm, tasks)
    return bound(algorithm, tasks, vocabulary), weights
