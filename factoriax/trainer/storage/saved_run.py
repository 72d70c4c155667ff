"""A stored run: its settings, its members and their weights."""

import functools
from pathlib import Path

import jax
import numpy as np

from factoriax.errors import InputError, UnknownNameError
from factoriax.trainer.building.members import members_of, ranked
from factoriax.trainer.features.vocabulary import Vocabulary
from factoriax.trainer.loop.algorithm import Weights
from factoriax.trainer.storage.checkpoints import Checkpoint, load_newest
from factoriax.trainer.storage.folder import RunFolder
from factoriax.trainer.storage.trust import require_trust


def stored_vocabulary(checkpoint: Checkpoint) -> Vocabulary | None:
    stored = checkpoint.notes["vocabulary"]
    return Vocabulary(**{key: tuple(kinds) for key, kinds in stored.items()}) if stored else None


def stored_weights(checkpoint: Checkpoint, name: str, like: Weights, members: int) -> Weights:
    """Every member's, stacked. Each must have the shapes and types of `like`."""
    stacked = jax.tree.map(lambda a: jax.ShapeDtypeStruct((members, *a.shape), a.dtype), like)
    return checkpoint.read(name, stacked)


class SavedRun:
    """It refuses a run that names code which this user has not trusted."""

    def __init__(self, run: str | Path, trust: bool = False) -> None:
        self.folder = RunFolder(run)
        self.config = self.folder.read_config()
        require_trust(self.config, self.folder.path, trust)
        self.members = members_of(self.config)

    @functools.cached_property
    def checkpoint(self) -> Checkpoint:
        checkpoint = load_newest(self.folder.checkpoints)
        if checkpoint is None:
            raise InputError(f"{self.folder.path} has no checkpoint, and so no policy.")
        return checkpoint

    @property
    def validation(self) -> dict[int, float]:
        """By seed, the best objective in validation of each member that did not diverge."""
        arrays = self.checkpoint.arrays
        objective, diverged = arrays["best-objective"], arrays["state-diverged"]
        return {self.members[i].seed: float(objective[i]) for i in np.flatnonzero(~diverged)}

    def best_steps(self) -> dict[int, int]:
        """By seed, the step at which the checkpoint's best policy was validated."""
        key, bests = f"eval/{self.config.measure}", self.validation
        rows = [row for row in self.folder.rows() if row["env_steps"] <= self.checkpoint.env_steps]
        return {
            row["seed"]: row["env_steps"]
            for row in rows
            if row.get("eval/objective", row.get(key)) == bests.get(row["seed"], np.nan)
        }

    def index(self, seed: int | None) -> int:
        """Of the member with this seed. By default, of the one that did best in validation."""
        seeds = [member.seed for member in self.members]
        if seed is None:
            seed = ranked(self.validation)[0]
        if seed not in seeds:
            raise UnknownNameError.among("member", seed, map(str, seeds))
        return seeds.index(seed)

    @property
    def vocabulary(self) -> Vocabulary | None:
        return stored_vocabulary(self.checkpoint)

    def weights(self, like: Weights, best: bool) -> Weights:
        """Every member's, stacked. Each must have the shapes and types of `like`."""
        # Before the first validation, the latest policy is the best that is known.
        validated = np.isfinite(self.checkpoint.arrays["best-objective"]).any()
        name = "best-weights" if best and validated else "state-weights"
        return stored_weights(self.checkpoint, name, like, len(self.members))
