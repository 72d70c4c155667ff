"""Starting episodes from a bank of states, and moving the start back as success rises.

Episodes are swapped between rollouts, where advantages are cut off anyway, so PPO sees nothing
of it. The bank has a row for each environment and a column for each stage: a share of a scripted
solution, or the number of achievements in one of the agent's own states.
"""

import dataclasses

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from factoriax.agents.devices import sum_over_devices
from factoriax.agents.imitation import Teacher
from factoriax.agents.rollout import Actors, Step
from factoriax.agents.settings import CurriculumConfig
from factoriax.engine import EnvParams, EnvState
from factoriax.engine.batching import anywhere, choose
from factoriax.env.single import FactoriaxEnv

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


def _store(states: EnvState, stage: Array, batch: EnvState) -> EnvState:
    """Each environment's state in its row. A stage past the last stores nothing."""
    rows = jnp.arange(len(stage))
    return jax.tree.map(lambda bank, new: bank.at[rows, stage].set(new, mode="drop"), states, batch)


@dataclasses.dataclass(frozen=True)
class Curriculum:
    config: CurriculumConfig
    env: FactoriaxEnv
    teacher: Teacher | None

    @property
    def stages(self) -> int:
        own = self.config.source == "own"
        return len(self.env.achievement_ids) + 1 if own else self.config.stages

    def init(self, batch: EnvState, params: EnvParams) -> tuple[Bank, Frontier]:
        batch = batch.replace(timestep=jnp.zeros_like(batch.timestep))
        states = jax.tree.map(lambda leaf: jnp.repeat(leaf[:, None], self.stages, 1), batch)
        zeros = batch.timestep
        filled = jnp.zeros((len(zeros), self.stages), bool).at[:, 0].set(True)
        if self.config.source == "scripted":
            states, filled = self._solutions(states, batch, params), jnp.ones_like(filled)
        return Bank(states, filled, zeros, zeros - 1, zeros), Frontier(*jnp.zeros(3, jnp.int32))

    def _solutions(self, states: EnvState, start: EnvState, params: EnvParams) -> EnvState:
        """Evenly spaced states of each solution. The first of two plays finds its length."""
        params = self.env.for_own_states(params)

        def act(state: EnvState) -> EnvState:
            assert self.teacher is not None
            action = self.teacher(state, params)
            return self.env.advance(jax.random.key(0), state, action, params)[0]

        def unsolved(batch: EnvState) -> Array:
            return ~batch.goal_reached & (batch.timestep < params.max_timesteps)

        def play(_: Array, known: tuple[EnvState, Array]) -> tuple[EnvState, Array]:
            def one_step(
                loop: tuple[EnvState, EnvState, Array],
            ) -> tuple[EnvState, EnvState, Array]:
                states, batch, length = loop
                stage = jnp.where(unsolved(batch), length * self.stages // known[1], self.stages)
                return _store(states, stage, batch), jax.vmap(act)(batch), length + unsolved(batch)

            first = known[0], start, start.timestep
            last = jax.lax.while_loop(lambda loop: anywhere(unsolved(loop[1])), one_step, first)
            return last[0], jnp.maximum(last[2], 1)

        limit = start.timestep + params.max_timesteps
        states, length = jax.lax.fori_loop(0, 2, play, (states, limit))
        # A solution of fewer steps than stages skips some, which take the last state before them.
        last_step = (jnp.arange(1, self.stages + 1) * length[:, None] - 1) // self.stages
        rows, filled = jnp.arange(len(length))[:, None], last_step * self.stages // length[:, None]
        spread: EnvState = jax.tree.map(lambda leaf: leaf[rows, filled], states)
        return spread

    def restart(
        self,
        bank: Bank,
        frontier: Frontier,
        actors: Actors,
        steps: Step,
        params: EnvParams,
        key: Array,
    ) -> tuple[Bank, Frontier, Actors]:
        """After a rollout: keeps new furthest states, and replaces finished or stalled episodes."""
        batch, ended, own = actors.batch, steps.ended.any(axis=0), self.config.source == "own"
        # Any later episode of this rollout was the level's own, and says nothing of the bank.
        first_end = steps.ended & (jnp.cumsum(steps.ended, axis=0) == 1)
        won = jnp.where(ended, (first_end & steps.solved).any(axis=0), batch.goal_reached)
        if own:
            bank = self._keep_furthest(bank, batch, ended, params)
            won |= bank.stage > bank.began
        idle = jnp.where((steps.reward > 0).any(axis=0), 0, bank.idle + len(steps.ended))
        banked = bank.began >= 0
        over = ended | (banked & batch.goal_reached)
        if self.config.patience is not None:
            # Cutting a reported episode short would leave only the good ones in the metrics.
            over |= (idle >= self.config.patience) & ~actors.whole
        frontier = self._judge(frontier, over & banked, won)

        size = len(over)
        layouts, chance = jax.random.split(key)
        true_start, depth, pick = jax.random.uniform(chance, (3, size))
        furthest = jnp.where(bank.filled.any(axis=0), jnp.arange(self.stages), 0).max()
        stage = furthest - (depth * (jnp.minimum(frontier.back, furthest) + 1)).astype(jnp.int32)
        ranks = jnp.cumsum(bank.filled, axis=0).T[stage]
        row = jax.vmap(jnp.searchsorted)(ranks, jnp.floor(pick * ranks[:, -1]) + 1)
        from_bank = (true_start >= self.config.true_starts) & (ranks[:, -1] > 0)
        fresh = jax.vmap(self.env.start, (0, None))(jax.random.split(layouts, size), params)
        starts = choose(from_bank, jax.tree.map(lambda a: a[row, stage], bank.states), fresh)
        obs = jax.vmap(self.env.observe, (0, None))(starts, params)
        blank = jax.tree.map(jnp.zeros_like, actors)
        actors = choose(over, blank.replace(batch=starts, obs=obs, whole=~from_bank), actors)
        began = jnp.where(from_bank, stage, -1)
        return (
            bank.replace(
                stage=jnp.where(over, jnp.maximum(began, 0), bank.stage),
                began=jnp.where(over, began, bank.began),
                idle=jnp.where(over, 0, idle),
            ),
            frontier,
            actors,
        )

    def _keep_furthest(self, bank: Bank, batch: EnvState, ended: Array, params: EnvParams) -> Bank:
        reached = batch.achievements_unlocked.sum(axis=1)
        rose = ~ended & ~batch.goal_reached & (reached > bank.stage)
        where = jnp.where(rose, reached, self.stages)
        # However long it took to get here, an episode that starts here has half the time left.
        kept = batch.replace(timestep=jnp.minimum(batch.timestep, params.max_timesteps // 2))
        return bank.replace(
            states=_store(bank.states, where, kept),
            filled=bank.filled | (where[:, None] == jnp.arange(self.stages)),
            stage=jnp.where(rose, reached, bank.stage),
        )

    def _judge(self, frontier: Frontier, counted: Array, won: Array) -> Frontier:
        tries, wins = sum_over_devices((counted.sum(), (counted & won).sum()))
        tries, wins = frontier.tries + tries, frontier.wins + wins
        decided = tries >= _EPISODES_PER_VERDICT
        back = frontier.back + (decided & (wins >= self.config.threshold * tries))
        return Frontier(jnp.minimum(back, self.stages - 1), tries * ~decided, wins * ~decided)
