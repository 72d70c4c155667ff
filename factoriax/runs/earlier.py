"""What a run takes over from the one that it resumes, or from `init_from`."""

import dataclasses
from collections.abc import Sequence

from factoriax.errors import InputError
from factoriax.runs import transfer
from factoriax.runs.algorithms import bound
from factoriax.runs.checkpoints import Checkpoint
from factoriax.runs.folder import RunFolder
from factoriax.runs.migrations import earlier_defaults
from factoriax.runs.process import say
from factoriax.runs.saved import stored_vocabulary
from factoriax.runs.schema import Config
from factoriax.training.algorithm import Algorithm, Weights
from factoriax.training.tasks import Task


def with_earlier_settings(config: Config) -> Config:
    """The inputs that earlier weights expect, and the defaults that a resumed run began with."""
    if config.init_from is None and config.init_members != "best":
        raise InputError("init_members needs init_from, the run to start from.")
    folder = RunFolder(config.run_dir) if config.run_dir else None
    if folder is not None and folder.holds_results():
        earlier = folder.read_config()
        for key, value in earlier_defaults(earlier.agent, config.agent).items():
            say(f"Note: this run keeps agent.{key}={value}, the default when it began.")
            config = dataclasses.replace(config, agent=config.agent | {key: value})
        return transfer.with_inputs_of(earlier, config) if earlier.init_from else config
    if config.init_from is not None:
        return transfer.with_inputs_of(RunFolder(config.init_from).read_config(), config)
    return config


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
