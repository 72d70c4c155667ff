"""Starting episodes from a bank of states, and moving the start back as success rises.

The bank has a row for each environment and a column for each stage: a share of a solution,
scripted or found by a search, or the number of achievements in one of the agent's own states.
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from factoriax import Environment, FactoriaxEnv
from factoriax.engine import EnvParams, EnvState
from factoriax.scripted import player_of
from factoriax.training import (
    CurriculumConfig,
    Episodes,
    Starts,
    StartsState,
    Transition,
    choose,
    sum_over_devices,
)

from .solutions import along_solutions, store

_EPISODES_PER_VERDICT = 64


class Bank(struct.PyTreeNode):
    """For each environment."""

    states: EnvState  # [B, stages]
    filled: Array  # [B, stages]
    stage: Array  # that the running episode has reached
    began: Array  # the stage that it started from, or -1 for the level's own start
    idle: Array  # its steps since the last reward


class Frontier(struct.PyTreeNode):
    back: Array  # how many stages before the furthest an episode may start
    tries: Array
    wins: Array


@dataclasses.dataclass(frozen=True)
class Curriculum(Starts):
    config: CurriculumConfig

    def check(self, env: Environment[Any, Any]) -> None:
        if self.config.source == "scripted":
            player_of(env)
        elif self.config.source == "search":
            if not isinstance(env, FactoriaxEnv):
                raise ValueError(f"The search needs a player who walks a map: {env.name} has none.")
        elif not (env.achievement_ids and isinstance(env, FactoriaxEnv)):
            raise ValueError(f"A curriculum of own states needs achievements: {env.name} has none.")

    def init(self, env: Any, params: EnvParams, states: EnvState) -> StartsState:
        own = self.config.source == "own"
        stages = len(env.achievement_ids) + 1 if own else self.config.stages
        zeros = jnp.zeros_like(states.timestep)
        states = states.replace(timestep=zeros)
        bank = jax.tree.map(lambda leaf: jnp.repeat(leaf[:, None], stages, 1), states)
        filled = jnp.full((len(zeros), stages), not own).at[:, 0].set(True)
        if self.config.source == "scripted":
            bank = along_solutions(env, params, bank, states)
        frontier = Frontier(*jnp.zeros(3, jnp.int32))
        return StartsState(Bank(bank, filled, zeros, zeros - 1, zeros), frontier)

    def along(self, state: StartsState, states: EnvState) -> StartsState:
        return state._replace(per_env=state.per_env.replace(states=states))

    def restart(
        self,
        state: StartsState,
        env: Environment[Any, Any],
        params: EnvParams,
        running: Episodes,
        transitions: Transition,
        key: Array,
    ) -> tuple[StartsState, Array, Episodes]:
        """Keeps new furthest states, and replaces finished or stalled episodes."""
        (bank, frontier), states, ends = state, running.states, transitions.ended
        ended, stages = ends.any(axis=0), bank.filled.shape[1]
        # Any later episode of this rollout was the level's own, and says nothing of the bank.
        first_end = ends & (jnp.cumsum(ends, axis=0) == 1)
        won = jnp.where(ended, (first_end & transitions.success).any(axis=0), states.goal_reached)
        if self.config.source == "own":
            bank = _keep_furthest(bank, states, ended, params)
            won |= bank.stage > bank.began
        idle = jnp.where((transitions.env_reward > 0).any(axis=0), 0, bank.idle + len(ends))
        banked = bank.began >= 0
        over = ended | (banked & states.goal_reached)
        if self.config.patience is not None:
            # Cutting a reported episode short would leave only the good ones in the metrics.
            over |= (idle >= self.config.patience) & ~running.reported
        frontier = self._move(frontier, over & banked, won, stages)

        size = len(over)
        layouts, chance = jax.random.split(key)
        true_start, depth, pick = jax.random.uniform(chance, (3, size))
        furthest = jnp.where(bank.filled.any(axis=0), jnp.arange(stages), 0).max()
        stage = furthest - (depth * (jnp.minimum(frontier.back, furthest) + 1)).astype(jnp.int32)
        ranks = jnp.cumsum(bank.filled, axis=0).T[stage]
        row = jax.vmap(jnp.searchsorted)(ranks, jnp.floor(pick * ranks[:, -1]) + 1)
        from_bank = (true_start >= self.config.true_starts) & (ranks[:, -1] > 0)
        fresh = jax.vmap(env.start, (0, None))(jax.random.split(layouts, size), params)
        starts = choose(from_bank, jax.tree.map(lambda a: a[row, stage], bank.states), fresh)
        began = jnp.where(from_bank, stage, -1)
        bank = bank.replace(
            stage=jnp.where(over, jnp.maximum(began, 0), bank.stage),
            began=jnp.where(over, began, bank.began),
            idle=jnp.where(over, 0, idle),
        )
        return StartsState(bank, frontier), over, Episodes(starts, ~from_bank)

    def metrics(self, state: StartsState) -> dict[str, Array]:
        return {"curriculum_back": state.shared.back}

    def _move(self, frontier: Frontier, counted: Array, won: Array, stages: int) -> Frontier:
        tries, wins = sum_over_devices((counted.sum(), (counted & won).sum()))
        tries, wins = frontier.tries + tries, frontier.wins + wins
        decided = tries >= _EPISODES_PER_VERDICT
        back = frontier.back + (decided & (wins >= self.config.threshold * tries))
        return Frontier(jnp.minimum(back, stages - 1), tries * ~decided, wins * ~decided)


def _keep_furthest(bank: Bank, states: EnvState, ended: Array, params: EnvParams) -> Bank:
    reached, stages = states.achievements_unlocked.sum(axis=1), bank.filled.shape[1]
    rose = ~ended & ~states.goal_reached & (reached > bank.stage)
    where = jnp.where(rose, reached, stages)
    # However long it took to get here, an episode that starts here has half the time left.
    kept = states.replace(timestep=jnp.minimum(states.timestep, params.max_timesteps // 2))
    return bank.replace(
        states=store(bank.states, where, kept),
        filled=bank.filled | (where[:, None] == jnp.arange(stages)),
        stage=jnp.where(rose, reached, bank.stage),
    )
