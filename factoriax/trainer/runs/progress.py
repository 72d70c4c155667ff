"""How far a run has come: what a checkpoint holds."""

import dataclasses
from typing import Any

import jax
import numpy as np
from flax import struct

from factoriax.errors import InputError
from factoriax.trainer.host.hardware import to_host
from factoriax.trainer.host.population import Population
from factoriax.trainer.loop.algorithm import Weights
from factoriax.trainer.loop.metrics import MetricSums
from factoriax.trainer.loop.state import RunState
from factoriax.trainer.runs.stopping import Reason
from factoriax.trainer.storage.checkpoints import Checkpoint
from factoriax.trainer.storage.folder import RunFolder


class Best(struct.PyTreeNode):
    """Each member's best policy so far, by the objective in validation."""

    weights: Weights
    objective: np.ndarray

    def updated(self, weights: Weights, objective: np.ndarray) -> "Best":
        """Return it with these weights for each member whose objective is as good or better."""
        wins = objective >= self.objective

        def pick(new: np.ndarray, old: np.ndarray) -> np.ndarray:
            return np.where(wins.reshape(-1, *[1] * (new.ndim - 1)), new, old)

        best: Best = jax.tree.map(pick, Best(weights, objective), self)
        return best


@dataclasses.dataclass
class Progress:
    """`states` has one for each group of members, on the devices. The rest is on the host."""

    states: list[RunState]
    sums: MetricSums
    best: Best
    updates: int
    unreported: bool = False  # whether this step's validation, replay and rows are still to come
    earlier_seconds: dict[str, float] = dataclasses.field(default_factory=dict)  # before a resume
    stopped: Reason | None = None  # why it ends before its budget, once that is decided

    def fetched(self, field: str | None = None) -> Any:
        """Return all the members' state, or one of its fields, on the host."""
        return fetched(self.states, field)


def fetched(states: list[RunState], field: str | None = None) -> Any:
    """Return the groups' states, or one field of them, with all the members as the first axis."""
    has_members = states[0].updates.ndim > 0

    def joined(*parts: jax.Array) -> np.ndarray:
        whole = np.empty((len(parts), *parts[0].shape), parts[0].dtype)
        for index, part in enumerate(parts):
            _copy_to_host(part, whole[index, ...])
        return whole.reshape(len(parts) * len(parts[0]), *whole.shape[2:]) if has_members else whole

    groups = [getattr(state, field) if field else state for state in states]
    return jax.tree.map(joined, *groups)


def _copy_to_host(array: jax.Array, target: np.ndarray) -> None:
    """Shard by shard, since JAX would keep its own copy of an array that it has put together."""
    if not array.is_fully_addressable:
        target[...] = to_host(array)
        return
    for shard in array.addressable_shards:
        if shard.replica_id == 0:
            target[shard.index] = shard.data


def begin(population: Population, fresh: list[RunState], weights: Weights | None) -> Progress:
    if weights is not None:
        fresh = population.place(fetched(fresh).replace(weights=weights))
    best = Best(fetched(fresh, "weights"), np.full(len(population.seeds), -np.inf))
    return Progress(fresh, population.empty_sums(), best, 0)


def resume(population: Population, checkpoint: Checkpoint) -> Progress:
    """It empties the checkpoint's `arrays`, or the whole run would hold a second state."""
    devices = checkpoint.notes.get("devices")
    if len(population.tasks) > 1 and devices != population.mesh.size:
        raise InputError(f"Each device has its share of a mix: resume on {devices} in all.")
    state = checkpoint.read("state", population.shapes)
    sums = checkpoint.read("sums", population.empty_sums())
    best = checkpoint.read("best", Best(state.weights, np.zeros(len(population.seeds))))
    notes = checkpoint.notes.get("unreported", False), checkpoint.notes["seconds"]
    stopped = checkpoint.notes.get("stopped")
    checkpoint.arrays.clear()
    return Progress(population.place(state), sums, best, int(state.updates[0]), *notes, stopped)


def last_progress(updates: int, budget: int, reached: float = 0.0) -> float:
    """Return the `Envs.progress` of the last of so many updates."""
    return max(reached, (updates - 1) / budget)


def progress_at(checkpoint: Checkpoint | None, folder: RunFolder) -> float:
    """Return the progress that a run resumes from, so that a longer budget sends no schedule back.

    A checkpoint with no note of it was made under the budget of the folder's earlier config.
    """
    if checkpoint is None:
        return 0.0
    if "progress" in checkpoint.notes:
        return float(checkpoint.notes["progress"])
    earlier = folder.read_config()
    return last_progress(checkpoint.env_steps // earlier.steps_per_update, earlier.budget)
