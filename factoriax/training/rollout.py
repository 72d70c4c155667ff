"""Acting in a batch of environments. The episodes' statistics come from here, for any algorithm."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.engine.batching import choose, replace_flagged
from factoriax.env.base import Environment
from factoriax.plugins import blamed, pair, require_shapes
from factoriax.training.algorithm import Algorithm
from factoriax.training.bonus import Bonus
from factoriax.training.layouts import Layouts
from factoriax.training.metrics import EpisodeSums, results, step_totals, with_score
from factoriax.training.seats import Seats
from factoriax.training.state import RunningEpisodes, RunState
from factoriax.training.tasks import (
    Task,
    join,
    key_for_each,
    observation_and_mask,
    over_levels,
    split,
)
from factoriax.training.transitions import (
    Carry,
    Demonstrations,
    Following,
    Obs,
    Rollout,
    TimeStep,
    Transition,
)

T = TypeVar("T")
Policy = Callable[[Carry, TimeStep, Any], tuple[Array, Carry, Any]]
Value = Callable[[Carry, Obs, Array], Array]

_LAYOUTS = 2**31 - 1  # folded into the policy's key: no split of that goes so far
_VALUE_GROUPS = 8  # few, since the last step of a rollout flags nearly every episode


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

    def settled(self, env: Environment[Any, Any]) -> "_LevelStep":
        """Return `[T, B]` steps with any scores that the environment left for later."""
        if self.unscored is None:
            return self
        flat = jax.tree.map(lambda a: a.reshape(-1, *a.shape[2:]), (self.unscored, self.ended))
        score, success = (part.reshape(self.ended.shape) for part in env.settle(*flat))
        reward, metrics = self.reward + score, with_score(self.metrics, score, success)
        return self._replace(
            reward=reward, env_reward=reward, success=success, metrics=metrics, unscored=None
        )


@dataclasses.dataclass(frozen=True)
class Envs:
    """One device's environments, for one update."""

    budget: Array  # the run's, in updates
    _algorithm: Algorithm
    _tasks: Sequence[Task]
    _counts: Sequence[int]
    _bonus: Bonus
    _term_weights: Mapping[str, Array]
    _state: RunState
    _keys: Array  # one for the policy, then one for each step

    @property
    def num_envs(self) -> int:
        return sum(self._counts)

    @property
    def updates(self) -> Array:
        """The number of updates before this one."""
        return self._state.updates

    @property
    def demonstrations(self) -> Demonstrations | None:
        """The steps that a search found: as many as the algorithm's `wanted_demonstrations`."""
        found: Demonstrations | None = self._state.demonstrations
        return found

    def map(self, function: Callable[[Environment[Any, Any], Any, Any], T], states: Any) -> T:
        """Return `function(env, state, params)` for each of `TimeStep.states`, as one batch."""
        return over_levels(function, self._tasks, states)

    def rollout(
        self,
        policy: Policy,
        value: Value | None = None,
        draw: Callable[[Array, int], Any] = jax.random.split,
        following: bool = False,
    ) -> Rollout:
        """Take `rollout_steps` steps of `action, carry, extras = policy(carry, timestep, key)`.

        `value(carry, obs, mask)` is asked for what follows the last step and each time limit.
        `draw(key, steps)` may give the policy something else than a key for each step: drawing
        all of its random numbers at once is faster. `following` also keeps what each step led to.
        """
        state, length = self._state, self._algorithm.rollout_steps
        policy_key = self._keys[0]
        keys = key_for_each(jax.random.fold_in(policy_key, _LAYOUTS), len(self._tasks))
        layouts = [
            Layouts.drawn_ahead(task, key, length, running.states)
            for task, key, running in zip(self._tasks, keys, state.actors, strict=True)
        ]

        def one_step(now: tuple[Any, Any, Carry], inputs: tuple[Array, Array, Any]) -> Any:
            return self._step(policy, value, following, layouts, *now, *inputs)

        used = tuple(jnp.zeros(count, jnp.int32) for count in self._counts)
        inputs = jnp.arange(length) == length - 1, self._keys[1:], draw(policy_key, length)
        (running, _, carry), (decisions, levels) = jax.lax.scan(
            one_step, (state.actors, used, state.carry), inputs
        )
        levels = [own.settled(task.env) for own, task in zip(levels, self._tasks, strict=True)]
        outcomes = join([own._replace(reported=None, metrics={}) for own in levels], axis=1)
        obs, mask, action, final_value, extras, led_to = decisions
        steps = Transition(
            obs=obs,
            mask=mask,
            action=action,
            reward=outcomes.reward,
            ended=outcomes.ended,
            final_value=jnp.where(outcomes.ended, final_value, 0),
            env_reward=outcomes.env_reward,
            success=outcomes.success,
            extras=extras,
            ticks=outcomes.ticks,
            following=led_to,
        )
        after = state.replace(actors=running, carry=carry)
        after, reward = self._rewards(after, steps, outcomes.bonus)
        sums = tuple(EpisodeSums.over(own.reported, own.metrics) for own in levels)
        last_value = value and final_value[-1]
        scale = after.reward_scale.size if self._algorithm.scale_rewards else jnp.float32(1)
        steps = steps._replace(reward=reward, unscaled_reward=reward * scale)
        return Rollout(steps, state.carry, last_value, (after, sums), scale)

    def _step(
        self,
        policy: Policy,
        value: Value | None,
        keeps_following: bool,
        layouts: Sequence[Layouts],
        running: tuple[RunningEpisodes, ...],
        used: tuple[Array, ...],
        carry: Carry,
        is_last: Array,
        key: Array,
        noise: Any,
    ) -> Any:
        """Act once in every environment. Return the scan's next carry, and what it keeps."""
        states, size = tuple(own.states for own in running), self.num_envs
        obs, mask = self.map(observation_and_mask, states)
        now = TimeStep(self._algorithm.preprocess(obs), mask, states)
        action, following, extras = policy(carry, now, noise)
        require_shapes("The policy's actions", action, jax.ShapeDtypeStruct((size,), jnp.int32))
        require_shapes("The policy's carry", following, carry)
        keys, actions = key_for_each(key, len(running)), split(action, self._counts)
        running, used, finals, levels = zip(
            *map(self._step_level, layouts, running, used, actions, keys), strict=True
        )
        ended, truncated = join([(own.ended, own.truncated) for own in levels])
        final_value, led_to = jnp.zeros(size), None
        looks_past = truncated & self._algorithm.bootstrap_time_limit
        if value is not None:  # in one place for both uses, so that it is compiled once
            final_value = self._values(value, following, finals, looks_past | is_last & ~ended)
        if keeps_following:
            seen, legal = self.map(observation_and_mask, finals)
            led_to = Following(self._algorithm.preprocess(seen), legal, ended & ~looks_past)
        carry = choose(ended, self._algorithm.initial_carry(size), following)
        decisions = now.obs, mask, action, final_value, extras, led_to
        return (running, used, carry), (decisions, levels)

    def _step_level(
        self, layouts: Layouts, running: RunningEpisodes, used: Array, action: Array, key: Array
    ) -> tuple[RunningEpisodes, Array, Any, _LevelStep]:
        """Also return each row's restarts so far, and the states before any reset."""
        env, params, _ = layouts.task
        seats, read = Seats(env.scoring_late()), jax.vmap(lambda one: self._bonus.reads(env, one))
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
        states = seats.aligned(layouts.restart(key, ended, used, finals))
        added = step_totals(reward, info, self._term_weights)
        totals, reward = jax.tree.map(jnp.add, running.paid, added), added["return"]
        if discounted := info.get("discounted"):  # within a skill
            reward = step_totals(discounted["reward"], discounted, self._term_weights)["return"]
        following = RunningEpisodes(
            states=states,
            paid={name: jnp.where(ended, 0, total) for name, total in totals.items()},
            reported=jnp.where(ended, self._algorithm.starts is None, running.reported),  # `Starts`
            bonus=choose(ended, self._bonus.initial_carry(read(states)), kept),
        )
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
        return following, used + ended, finals, step

    def _values(self, value: Value, carry: Carry, states: tuple[Any, ...], flags: Array) -> Array:
        """Return the bootstrap values of the flagged episodes, and 0 for the rest."""

        def of(indices: Array) -> Array:
            def rows(tree: T) -> T:
                taken: T = jax.tree.map(lambda a: a.at[indices].get(mode="clip"), tree)
                return taken

            if len(states) == 1:
                obs, mask = self.map(observation_and_mask, rows(states))
            else:
                obs, mask = rows(self.map(observation_and_mask, states))
            found = value(rows(carry), self._algorithm.preprocess(obs), mask)
            require_shapes("The values", found, jax.ShapeDtypeStruct(indices.shape, jnp.float32))
            return found

        return replace_flagged(flags, of, jnp.zeros(len(flags)), _VALUE_GROUPS)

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
