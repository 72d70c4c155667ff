"""How far a run has come: what a checkpoint holds, and where a run starts from."""

import dataclasses
from typing import Any

import jax
import numpy as np
from flax import struct

from factoriax import FactoriaxEnv
from factoriax.agents.agent import Weights
from factoriax.agents.learner import TrainState
from factoriax.agents.networks.vocabulary import FULL_VOCABULARY, Vocabulary, vocabulary_of
from factoriax.agents.population import Population
from factoriax.agents.tally import Tally
from factoriax.env.base import Environment
from factoriax.errors import InputError
from factoriax.runs.checkpoints import Checkpoint
from factoriax.runs.hardware import to_host
from factoriax.runs.saved import SavedRun, stored_vocabulary
from factoriax.runs.schema import Config


class Best(struct.PyTreeNode):
    """Each member's best policy so far, by the objective in validation."""

    weights: Weights
    objective: np.ndarray

    def challenged(self, weights: Weights, objective: np.ndarray) -> "Best":
        wins = objective >= self.objective

        def pick(new: np.ndarray, old: np.ndarray) -> np.ndarray:
            return np.where(wins.reshape(-1, *[1] * (new.ndim - 1)), new, old)

        best: Best = jax.tree.map(pick, Best(weights, objective), self)
        return best


@dataclasses.dataclass
class Progress:
    """`state` is on the devices, and the rest on the host."""

    state: TrainState
    tally: Tally
    best: Best
    updates: int
    unreported: bool = False  # whether this step's validation, replay and rows are still to come


def starting_point(
    config: Config, env: Environment[Any, Any], params: Any, checkpoint: Checkpoint | None
) -> tuple[Vocabulary | None, Weights | None]:
    """The network's vocabulary, and the weights of `init_from` if this run starts from them."""
    if checkpoint is not None:
        return stored_vocabulary(checkpoint), None
    if config.init_from is not None:
        source = SavedRun(config.init_from)
        if not source.knows(env, params):
            raise InputError(
                f"The policy in {config.init_from} has no inputs or actions for some of this "
                "level's pieces. Train that run with agent.vocabulary=full."
            )
        _, weights = source.policies(config, env, params, best=False)
        chosen = source.index(None)
        return stored_vocabulary(source.checkpoint), jax.tree.map(lambda w: w[chosen], weights)
    if not isinstance(env, FactoriaxEnv):
        return None, None
    full = config.agent.vocabulary == "full"
    return FULL_VOCABULARY if full else vocabulary_of(env, params), None


def begin(population: Population, fresh: TrainState, weights: Weights | None) -> Progress:
    if weights is not None:
        copies = jax.tree.map(
            lambda w, like: np.broadcast_to(w, like.shape), weights, fresh.weights
        )
        fresh = population.place(to_host(fresh).replace(weights=copies))
    best = Best(to_host(fresh.weights), np.full(len(population.seeds), -np.inf))
    return Progress(fresh, population.empty_tally(), best, 0)


def resume(population: Population, checkpoint: Checkpoint) -> Progress:
    state = checkpoint.read("state", population.shapes)
    tally = checkpoint.read("tally", population.empty_tally())
    best = checkpoint.read("best", Best(state.weights, np.zeros(len(population.seeds))))
    unreported = checkpoint.notes.get("unreported", False)
    return Progress(population.place(state), tally, best, int(state.updates[0]), unreported)
