"""Acting in a batch of environments. The episodes' statistics come from here, for any algorithm."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from factoriax.game.engine.rows import choose
from factoriax.game.env.base import AnyEnvironment
from factoriax.game.env.capabilities import AnyParams, AnyState
from factoriax.game.env.vector import VectorEnv, reset_keys
from factoriax.game.env.wrappers import scoring_late
from factoriax.trainer.loop.algorithm import Algorithm, Bonus
from factoriax.trainer.loop.bootstrap import Bootstrap, Moment, Value
from factoriax.trainer.loop.loops import scan_with_many_results
from factoriax.trainer.loop.metrics import EpisodeSums, results, step_totals, with_score
from factoriax.trainer.loop.state import RunningEpisodes, RunState
from factoriax.trainer.loop.tasks import Seats, Task, join, key_for_each, over_levels, split
from factoriax.trainer.loop.transitions import (
    Carry,
    Demonstrations,
    Extras,
    Following,
    Rollout,
    TimeStep,
    Transition,
    inputs_and_masks,
)
from factoriax.trainer.plugins import blamed, pair, require_shapes

T = TypeVar("T")
Noise: TypeAlias = Any  # one step's random key, or its row of what `draw` gives
Policy: TypeAlias = Callable[[Carry, TimeStep, Noise], tuple[Array, Carry, Extras]]

_SPARES = 2**31 - 1  # folded into the policy's key, since no split of that key goes so far


class _Playing(NamedTuple):
    """What passes from one step of a rollout to the next."""

    running: tuple[RunningEpisodes, ...]  # for each level
    restarts: tuple[Array, ...]  # each row's restarts so far
    carry: Carry
    kept: Moment | None  # for the bootstrap

    @property
    def moment(self) -> Moment:
        return Moment(tuple(level.states for level in self.running), self.carry)


class _LevelStep(NamedTuple):
    """What a rollout keeps of one level's outcomes."""

    reward: Array  # discounted within a skill
    env_reward: Array
    bonus: Array | None
    ended: Array
    truncated: Array
    success: Array
    ticks: Array | None
    reported: Any  # whether an episode that counts in the metrics ended here
    metrics: dict[str, Array]
    unscored: Any

    def with_late_scores(self, env: AnyEnvironment) -> "_LevelStep":
        """Return `[T, B]` steps with any scores that the environment left for later."""
        if self.unscored is None or (benchmark := env.capabilities.benchmark) is None:
            return self
        flat = jax.tree.map(lambda a: a.reshape(-1, *a.shape[2:]), (self.unscored, self.ended))
        score, success = (part.reshape(self.ended.shape) for part in benchmark.settle(*flat))
        reward, metrics = self.reward + score, with_score(self.metrics, score, success)
        return self._replace(
            reward=reward, env_reward=reward, success=success, metrics=metrics, unscored=None
        )


def progress_of(updates: Array, budget: Array, reached: ArrayLike) -> Array:
    """Return the share of the budget that is used, or what was `reached` under a shorter one."""
    return jnp.maximum(updates / budget, reached)


@dataclasses.dataclass(frozen=True)
class Envs:
    """One device's `B` environments, as an algorithm sees them during one update.

    `Algorithm.update` calls `rollout` once. That steps and resets every level, keeps the episodes'
    statistics, scales the rewards and adds any bonus, so an algorithm does none of those itself.

    Attributes:
        budget: `int32[]`, the number of updates in the whole run.
    """

    budget: Array  # the run's, in updates
    _reached: ArrayLike  # the `progress` of the last update before a resume
    _algorithm: Algorithm
    _tasks: Sequence[Task]
    _counts: Sequence[int]
    _bonus: Bonus
    _term_weights: Mapping[str, Array]
    _state: RunState
    _keys: Array  # one for the policy, then one for each step

    @property
    def num_envs(self) -> int:
        """`B`, the number of environments on this device. Each player of a team counts as one."""
        return sum(self._counts)

    @property
    def updates(self) -> Array:
        """`int32[]`, the number of updates before this one."""
        return self._state.updates

    @property
    def progress(self) -> Array:
        """`float32[]`, the share of the budget that has been used, for schedules. It never falls.

        If a run is resumed with a longer budget, it stays level until the new share has caught up.
        """
        return progress_of(self.updates, self.budget, self._reached)

    @property
    def last_reward_scale(self) -> Array:
        """The `reward_scale` of the previous update's rollout, and 1 before the first."""
        return self._state.reward_scale.size

    @property
    def demonstrations(self) -> Demonstrations | None:
        """The steps that a search found: as many as the algorithm's `wanted_demonstrations`."""
        found: Demonstrations | None = self._state.demonstrations
        return found

    def map(
        self,
        function: Callable[[AnyEnvironment, AnyState, AnyParams], T],
        states: Sequence[AnyState],
    ) -> T:
        """Apply a function to the true state of every environment.

        Args:
            function: Takes `(env, state, params)` for one episode. In a mix, it must give the same
                shapes on every level.
            states: A `TimeStep`'s `states`.

        Returns:
            The function's results as one batch, `[B, ...]`, in the order of the observations.
        """
        return over_levels(function, self._tasks, states)

    def rollout(
        self,
        policy: Policy,
        value: Value | None = None,
        draw: Callable[[Array, int], Noise] = jax.random.split,
        following: bool = False,
    ) -> Rollout:
        """Play `T = rollout_steps` steps in every environment, resetting the episodes that end.

        Args:
            policy: `policy(carry, timestep, key)` returns `int32[B]` actions, the next carry, and
                any `[B, ...]` arrays to record. The carry is reset when an episode ends.
            value: `value(carry, obs, mask)` returns a `float32` value for each row. It is asked
                for what follows the last step and each time limit, and may be given a batch of
                any size. Without it, nothing is bootstrapped.
            draw: `draw(key, T)` returns `[T, ...]` arrays, of which the policy gets one row on
                each step in place of its key. Drawing all random numbers at once is faster.
            following: Whether to keep what each step led to, as `transitions.following`.

        Returns:
            The `Rollout`, which `Algorithm.update` must hand back to the trainer.

        Raises:
            ValueError: While tracing, if the policy, the value function or the bonus returns
                arrays of the wrong shape or type.
        """
        state, length = self._state, self._algorithm.rollout_steps
        policy_key = self._keys[0]
        keys = key_for_each(jax.random.fold_in(policy_key, _SPARES), len(self._tasks))
        spares = [
            VectorEnv(task.env, count).draw_spares(key, length, running.states, task.params)
            for task, count, key, running in zip(
                self._tasks, self._counts, keys, state.actors, strict=True
            )
        ]

        bootstrap = Bootstrap(self._algorithm, self._tasks, value)

        def one_step(now: _Playing, inputs: tuple[Array, Any]) -> Any:
            return self._step(policy, bootstrap, following, spares, now, *inputs)

        restarts = tuple(jnp.zeros(count, jnp.int32) for count in self._counts)
        first = _Playing(state.actors, restarts, state.carry, None)
        first = first._replace(kept=bootstrap.room(first.moment))
        inputs = self._keys[1:], draw(policy_key, length)
        last, (decisions, levels) = scan_with_many_results(one_step, first, inputs)
        levels = [
            level.with_late_scores(task.env)
            for level, task in zip(levels, self._tasks, strict=True)
        ]
        outcomes = join([level._replace(reported=None, metrics={}) for level in levels], axis=1)
        obs, mask, action, values, extras, led_to = decisions
        cut = outcomes.truncated & self._algorithm.bootstrap_time_limit
        final_value, last_value = bootstrap.finish(last.kept, last.moment, cut, values)
        if last_value is not None:
            last_value = jnp.where(outcomes.ended[-1], final_value[-1], last_value)
        steps = Transition(
            obs=obs,
            mask=mask,
            action=action,
            reward=outcomes.reward,
            ended=outcomes.ended,
            final_value=final_value,
            env_reward=outcomes.env_reward,
            success=outcomes.success,
            extras=extras,
            ticks=outcomes.ticks,
            following=led_to,
        )
        after = state.replace(actors=last.running, carry=last.carry)
        after, reward = self._rewards(after, steps, outcomes.bonus)
        sums = tuple(EpisodeSums.over(level.reported, level.metrics) for level in levels)
        scale = after.reward_scale.size if self._algorithm.scale_rewards else jnp.float32(1)
        steps = steps._replace(reward=reward, unscaled_reward=reward * scale)
        return Rollout(steps, state.carry, last_value, (after, sums), scale)

    def _step(
        self,
        policy: Policy,
        bootstrap: Bootstrap,
        keeps_following: bool,
        spares: Sequence[AnyState],
        playing: _Playing,
        key: Array,
        noise: Noise,
    ) -> Any:
        """Act once in every environment. Return the scan's next carry, and what it keeps."""
        (running, restarts, carry, kept), states = playing, playing.moment.states
        now = TimeStep(*inputs_and_masks(self._algorithm, self._tasks, states), states)
        size = self.num_envs
        action, following, extras = policy(carry, now, noise)
        require_shapes("The policy's actions", action, jax.ShapeDtypeStruct((size,), jnp.int32))
        require_shapes("The policy's carry", following, carry)
        keys, actions = key_for_each(key, len(running)), split(action, self._counts)
        running, levels = zip(
            *map(self._step_level, self._tasks, running, actions, keys), strict=True
        )
        finals = tuple(level.states for level in running)
        ended, truncated = join([(level.ended, level.truncated) for level in levels])
        cut, led_to = truncated & self._algorithm.bootstrap_time_limit, None
        kept, values = bootstrap.step(kept, Moment(finals, following), cut)
        if keeps_following:
            led_to = Following(
                *inputs_and_masks(self._algorithm, self._tasks, finals), ended & ~cut
            )
        running = tuple(
            map(
                self._restarted,
                self._tasks,
                running,
                zip(spares, restarts, strict=True),
                levels,
                keys,
            )
        )
        restarts = tuple(count + level.ended for count, level in zip(restarts, levels, strict=True))
        carry = choose(ended, self._algorithm.initial_carry(size), following)
        decisions = now.obs, now.mask, action, values, extras, led_to
        return _Playing(running, restarts, carry, kept), (decisions, levels)

    def _reads(self, env: AnyEnvironment, states: AnyState) -> Any:
        return jax.vmap(lambda one: self._bonus.reads(env, one))(states)

    def _step_level(
        self, task: Task, running: RunningEpisodes, action: Array, key: Array
    ) -> tuple[RunningEpisodes, _LevelStep]:
        """Return one level's episodes after a step and before any restart, and its outcomes."""
        env, params, _ = task
        seats, read = Seats(scoring_late(env)), functools.partial(self._reads, env)
        finals, (reward, terminated, truncated, info) = seats.advance(
            key, running.states, action, params
        )
        ended = terminated | truncated
        with blamed(self._bonus, "step"):
            result = self._bonus.step(running.bonus, read(running.states), read(finals), ended)
            kept, bonus = pair(result, "the carry and the rewards")
            require_shapes("Its carry", kept, running.bonus)
            if bonus is not None:
                require_shapes("Its rewards", bonus, reward)
        added = step_totals(reward, info, self._term_weights)
        totals, reward = jax.tree.map(jnp.add, running.paid, added), added["return"]
        if discounted := info.get("discounted"):  # within a skill
            reward = step_totals(discounted["reward"], discounted, self._term_weights)["return"]
        step = _LevelStep(
            reward=reward,
            env_reward=added["return"],
            bonus=bonus,
            ended=ended,
            truncated=truncated,
            success=info["success"],
            ticks=info.get("ticks"),
            reported=ended & running.reported,
            metrics=totals | results(env, info),
            unscored=info.get("unscored"),
        )
        return running.replace(states=finals, paid=totals, bonus=kept), step

    def _restarted(
        self,
        task: Task,
        running: RunningEpisodes,
        spares: tuple[AnyState, Array],
        step: _LevelStep,
        key: Array,
    ) -> RunningEpisodes:
        """Return one level's episodes, with new ones in place of those that have ended."""
        env, ended, keys_for = task.env, step.ended, functools.partial(reset_keys, key)
        _, states = VectorEnv(env, len(ended)).restart(
            keys_for, ended, (None, running.states), task.params, spares
        )
        states = Seats(env).aligned(states)
        return RunningEpisodes(
            states=states,
            paid={name: jnp.where(ended, 0, total) for name, total in running.paid.items()},
            reported=jnp.where(ended, self._algorithm.starts is None, running.reported),  # `Starts`
            bonus=choose(ended, self._bonus.initial_carry(self._reads(env, states)), running.bonus),
        )

    def _rewards(
        self, state: RunState, steps: Transition, step_bonus: Array | None
    ) -> tuple[RunState, Array]:
        """Return the next state, and the rewards to learn from: scaled, and with any bonus."""
        reward, algorithm = steps.reward, self._algorithm
        if algorithm.scale_rewards:
            scale, running = state.reward_scale.observe(
                state.running_return, reward, steps.ended, algorithm.gamma
            )
            state = state.replace(reward_scale=scale, running_return=running)
            reward = reward / scale.size
        with blamed(self._bonus, "update"):
            result = self._bonus.update(state.bonus, steps)
            kept, rollout_bonus = pair(result, "its state and the rewards")
            require_shapes("Its state", kept, state.bonus)
            if rollout_bonus is not None:
                require_shapes("Its rewards", rollout_bonus, reward)
        for bonus in (rollout_bonus, step_bonus):
            if bonus is not None:
                reward += algorithm.bonus_weight * bonus
        return state.replace(bonus=kept), reward
