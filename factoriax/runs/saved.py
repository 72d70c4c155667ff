"""A stored run: its settings, its environment and its members' policies."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax import FactoriaxEnv
from factoriax.agents.agent import Agent, Weights, build_agent
from factoriax.agents.networks.actor_critic import Carry
from factoriax.agents.networks.vocabulary import Vocabulary, vocabulary_of
from factoriax.compiling import compiled_method
from factoriax.env.base import Environment
from factoriax.errors import InputError, UnknownNameError
from factoriax.runs.building import build_env
from factoriax.runs.checkpoints import Checkpoint, load_newest
from factoriax.runs.evaluator import member_of
from factoriax.runs.folder import RunFolder
from factoriax.runs.members import alone, members_of, ranked
from factoriax.runs.schema import Config


def stored_vocabulary(checkpoint: Checkpoint) -> Vocabulary | None:
    stored = checkpoint.notes["vocabulary"]
    return Vocabulary(**{key: tuple(kinds) for key, kinds in stored.items()}) if stored else None


class SavedRun:
    def __init__(self, run: str | Path) -> None:
        self.folder = RunFolder(run)
        self.config = self.folder.read_config()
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
        key, bests = f"eval/{self.config.objective}", self.validation
        rows = [row for row in self.folder.rows() if row["env_steps"] <= self.checkpoint.env_steps]
        return {
            row["seed"]: row["env_steps"]
            for row in rows
            if key in row and row[key] == bests.get(row["seed"])
        }

    def index(self, seed: int | None) -> int:
        """Of the member with this seed. By default, of the one that did best in validation."""
        seeds = [member.seed for member in self.members]
        if seed is None:
            seed = ranked(self.validation)[0]
        if seed not in seeds:
            raise UnknownNameError.among("member", seed, map(str, seeds))
        return seeds.index(seed)

    def knows(self, env: Environment[Any, Any], params: Any) -> bool:
        """Whether the policy has inputs and outputs for all that can occur in this environment."""
        vocabulary = stored_vocabulary(self.checkpoint)
        if vocabulary is None or not isinstance(env, FactoriaxEnv):
            return vocabulary is None and not isinstance(env, FactoriaxEnv)
        return vocabulary.covers(vocabulary_of(env, params))

    def policies(
        self, config: Config, env: Environment[Any, Any], params: Any, best: bool
    ) -> tuple[Agent, Weights]:
        """The agent of this config, and every member's weights for it, stacked."""
        agent = build_agent(config.agent, env, params, stored_vocabulary(self.checkpoint))
        space = env.observation_space(params)
        obs = jax.ShapeDtypeStruct((1, *space.shape), space.dtype)
        keys = jax.eval_shape(lambda: jax.random.split(jax.random.key(0), len(self.members)))
        like = jax.eval_shape(jax.vmap(agent.init, (0, None)), keys, obs)
        # Before the first validation, the latest policy is the best that is known.
        validated = np.isfinite(self.checkpoint.arrays["best-objective"]).any()
        name = "best-weights" if best and validated else "state-weights"
        return agent, self.checkpoint.read(name, like)


@dataclasses.dataclass(frozen=True, eq=False)
class Policy:
    """`action, carry = policy(key, obs, mask, carry)` for one episode; `vmap` it for many."""

    env: Any
    params: Any
    _agent: Agent
    _weights: Weights
    _greedy: bool

    def initial_carry(self) -> Carry:
        """For the start of each episode. It is empty unless the policy has memory."""
        return tuple(state[0] for state in self._agent.network.initial_carry(1))

    @compiled_method
    def __call__(
        self, key: Array, obs: Array, mask: Array, carry: Carry = ()
    ) -> tuple[Array, Carry]:
        if self._agent.config.memory and not carry:
            raise InputError("This policy has memory: pass a carry, from policy.initial_carry().")
        obs, mask, carry = jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], (obs, mask, carry))
        chosen = self._agent.act(self._weights, key, obs, mask, carry, self._greedy)
        action, carry = member_of(chosen, 0)
        return action, carry


def load_policy(
    run: str | Path, *, member: int | None = None, best: bool = False, greedy: bool = False
) -> Policy:
    """A run's latest policy, or its best. `member` is a seed; by default, the best member's."""
    saved = SavedRun(run)
    index = saved.index(member)
    env, params = build_env(alone(saved.config, saved.members[index]))
    agent, weights = saved.policies(saved.config, env, params, best)
    return Policy(env, params, agent, member_of(weights, index), greedy)
