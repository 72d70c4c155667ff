"""A stored run's policy, as a function."""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.common.compiling import compiled_method
from factoriax.common.trees import rows_of
from factoriax.errors import InputError
from factoriax.game.env.team import TeamEnv
from factoriax.trainer.building.members import alone
from factoriax.trainer.loop import contract
from factoriax.trainer.loop.algorithm import Algorithm, Weights
from factoriax.trainer.loop.transitions import Carry, Obs
from factoriax.trainer.storage.saved_run import SavedRun
from factoriax.trainer.storage.transfer import on_level, policies


@dataclasses.dataclass(frozen=True, eq=False)
class Policy:
    """`action, carry = policy(key, obs, mask, carry)` for one player; `vmap` it for many."""

    env: Any
    params: Any
    _algorithm: Algorithm
    _weights: Weights
    _greedy: bool

    def initial_carry(self) -> Carry:
        """For the start of each episode. It is empty unless the policy has memory."""
        return rows_of(self._algorithm.initial_carry(1), 0)

    @compiled_method
    def __call__(self, key: Array, obs: Obs, mask: Array, carry: Carry = ()) -> tuple[Array, Carry]:
        if not jax.tree.leaves(carry) and jax.tree.leaves(carry := self.initial_carry()):
            raise InputError("This policy has memory: pass a carry, from policy.initial_carry().")
        obs, mask, carry = jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], (obs, mask, carry))
        obs = self._algorithm.preprocess(obs)
        chosen = contract.act(self._algorithm, self._weights, carry, obs, mask, key, self._greedy)
        action, carry = rows_of(chosen, 0)
        return action, carry


def load_policy(
    run: str | Path,
    *,
    member: int | None = None,
    best: bool = False,
    greedy: bool = False,
    level: str | Path | None = None,
    trust: bool = False,
) -> Policy:
    """A run's latest policy, or its best. `member` is a seed; by default, the best member's.

    `level` is the name or file of the level for `policy.env`; by default, the run's first.
    `trust` lets a run that you did not train call the plug-ins that its config names.
    """
    saved = SavedRun(run, trust)
    index = saved.index(member)
    config = alone(saved.config, saved.members[index])
    config = config if level is None else on_level(config, str(level))
    tasks, algorithm, weights = policies(saved, config, best)
    env = TeamEnv(tasks[0].env) if tasks[0].env.action_shape else tasks[0].env
    return Policy(env, tasks[0].params, algorithm, rows_of(weights, index), greedy)
