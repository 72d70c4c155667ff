"""Starting episodes from a bank of states, and moving the start back as success rises.

The bank has a row for each environment and a column for each stage: a share of a solution,
from a teacher, or the number of achievements in one of the agent's own states.
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from factoriax import Environment
from factoriax.engine import EnvParams
from factoriax.teachers import Teacher, teacher_of
from factoriax.training import (
    CurriculumConfig,
    Episodes,
    PyTree,
    Starts,
    StartsState,
    Transition,
    choose,
    require,
    sum_over_devices,
)

_EPISODES_PER_VERDICT = 64


class Bank(struct.PyTreeNode):
    """Each environment's stored states, and how its running episode stands."""

    states: PyTree  # [B, stages]
    filled: Array  # [B, stages]
    stage: Array  # that the running episode has reached
    began: Array  # the stage that it started from, or -1 for the level's own start
    idle: Array  # its steps since the last reward


class Frontier(struct.PyTreeNode):
    """How far back episodes start, and the results since that last was decided."""

    back: Array  # how many stages before the furthest an episode may start
    tries: Array
    wins: Array


@dataclasses.dataclass(frozen=True)
class Curriculum(Starts):
    """A backward curriculum (Salimans and Chen, 2018), which `agent.curriculum` turns on.

    Episodes start from a bank of states, at first only from the furthest stage. After every 64 such
    episodes, one more stage is opened if enough of them succeeded.

    Attributes:
        config: The settings `agent.curriculum.*`.
    """

    config: CurriculumConfig

    def check(self, env: Environment[Any, Any]) -> None:
        if self.config.source == "own":
            require("own", env)
        else:
            teacher_of(env, self.config.source)

    def init(self, env: Environment[Any, Any], params: EnvParams, states: PyTree) -> StartsState:
        """Return a bank along the teacher's solutions of these `[B]` states, or of them alone."""
        from_own_states = self.config.source == "own"
        stages = len(env.achievement_ids) + 1 if from_own_states else self.config.stages
        states = jax.vmap(lambda state: env.capabilities.stagger(state, 0, params))(states)
        teacher = Teacher(env) if from_own_states else teacher_of(env, self.config.source)
        bank = teacher.stages(states, params, stages)
        zeros = jnp.zeros(len(jax.tree.leaves(states)[0]), jnp.int32)
        filled = jnp.full((len(zeros), stages), not from_own_states).at[:, 0].set(True)
        frontier = Frontier(*jnp.zeros(3, jnp.int32))
        return StartsState(Bank(bank, filled, zeros, zeros - 1, zeros), frontier)

    def along(self, state: StartsState, states: PyTree) -> StartsState:
        """Return its state with the `[B, stages]` states that a search found as the bank."""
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
        """Keep any new furthest states, and replace the episodes that have ended or stalled."""
        (bank, frontier), states, ends = state, running.states, transitions.ended
        ended, stages = ends.any(axis=0), bank.filled.shape[1]
        # Any later episode of this rollout was the level's own, and says nothing of the bank.
        first_end = ends & (jnp.cumsum(ends, axis=0) == 1)
        at_goal = jax.vmap(env.world)(states).goal_reached
        won = jnp.where(ended, (first_end & transitions.success).any(axis=0), at_goal)
        if self.config.source == "own":
            bank = _keep_furthest(bank, env, states, ended, params)
            won |= bank.stage > bank.began
        idle = jnp.where((transitions.env_reward > 0).any(axis=0), 0, bank.idle + len(ends))
        banked = bank.began >= 0
        over = ended | (banked & at_goal)
        if self.config.patience is not None:
            # Cutting a reported episode short would leave only the good ones in the metrics.
            over |= (idle >= self.config.patience) & ~running.reported
        frontier = self._move(frontier, over & banked, won, stages)

        size = len(over)
        layouts, noise = jax.random.split(key)
        true_start, depth, pick = jax.random.uniform(noise, (3, size))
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
        """Count the results of these episodes, and open one more stage if enough were won."""
        tries, wins = sum_over_devices((counted.sum(), (counted & won).sum()))
        tries, wins = frontier.tries + tries, frontier.wins + wins
        decided = tries >= _EPISODES_PER_VERDICT
        back = frontier.back + (decided & (wins >= self.config.threshold * tries))
        return Frontier(jnp.minimum(back, stages - 1), tries * ~decided, wins * ~decided)


def _keep_furthest(
    bank: Bank, env: Environment[Any, Any], states: PyTree, ended: Array, params: EnvParams
) -> Bank:
    """Return the bank with each state whose episode has just reached a new stage."""
    worlds, stages = env.world(states), bank.filled.shape[1]
    reached = worlds.achievements_unlocked.sum(axis=1)
    rose = ~ended & ~worlds.goal_reached & (reached > bank.stage)
    rows, where = jnp.arange(len(rose)), jnp.where(rose, reached, stages)
    # However long it took to get here, an episode that starts here has half the time left.
    time = jnp.minimum(worlds.timestep, params.max_timesteps // 2)
    with_world = env.capabilities.with_world
    assert with_world is not None  # `check` has required a player
    kept = with_world(states, worlds.replace(timestep=time))
    return bank.replace(
        states=jax.tree.map(lambda a, b: a.at[rows, where].set(b, mode="drop"), bank.states, kept),
        filled=bank.filled | (where[:, None] == jnp.arange(stages)),
        stage=jnp.where(rose, reached, bank.stage),
    )
