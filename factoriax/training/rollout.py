"""Acting in a batch of environments. The episodes' statistics come from here, for any algorithm."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.engine.batching import choose, replace_flagged
from factoriax.env.base import Environment, Outcome
from factoriax.env.vector import VectorEnv
from factoriax.plugins import blamed, pair, require_shapes
from factoriax.training.algorithm import Algorithm
from factoriax.training.bonus import Bonus
from factoriax.training.late_scores import scored_rollout, scoring_late
from factoriax.training.layouts import Layouts
from factoriax.training.metrics import EpisodeSums, payments, results
from factoriax.training.seats import advance_rows, in_one_world
from factoriax.training.state import Actors, RunState
from factoriax.training.tasks import Task, join, key_for_each, seen_in, split
from factoriax.training.transitions import Carry, Demonstrations, Obs, Rollout, TimeStep, Transition

T = TypeVar("T")
Policy = Callable[[Carry, TimeStep, Any], tuple[Array, Carry, Any]]
Value = Callable[[Carry, Obs, Array], Array]

_LAYOUTS = 2**31 - 1  # folded into the policy's key: no split of that goes so far
_VALUE_GROUPS = 8  # few, since the last step of a rollout flags nearly every episode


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
        """How many came before this one."""
        return self._state.updates

    @property
    def demonstrations(self) -> Demonstrations | None:
        """As many as the algorithm's `wanted_demonstrations`."""
        found: Demonstrations | None = self._state.demonstrations
        return found

    def map(self, function: Callable[[Environment[Any, Any], Any, Any], T], states: Any) -> T:
        """`function(env, state, params)` for each episode of `TimeStep.states`, as one batch."""
        return join(
            [
                jax.vmap(lambda state, task=task: function(task.env, state, task.params))(own)
                for task, own in zip(self._tasks, states, strict=True)
            ]
        )

    def rollout(
        self,
        policy: Policy,
        value: Value | None = None,
        draw: Callable[[Array, int], Any] = jax.random.split,
    ) -> Rollout:
        """`rollout_steps` steps of `action, carry, extras = policy(carry, timestep, key)`.

        `value(carry, obs, mask)` is asked for what follows the last step and each time limit.
        `draw(key, steps)` may give the policy something else than a key for each step: drawing
        all of its random numbers at once is faster.
        """
        state, length = self._state, self._algorithm.rollout_steps
        policy_key = self._keys[0]
        keys = key_for_each(jax.random.fold_in(policy_key, _LAYOUTS), len(self._tasks))
        layouts = [
            Layouts.drawn_ahead(envs, params, key, length, actors.states)
            for (envs, params), key, actors in zip(self._batches, keys, state.actors, strict=True)
        ]

        def one_step(now: tuple[Any, Any, Carry], chance: tuple[Array, Array, Any]) -> Any:
            return self._step(policy, value, layouts, *now, *chance)

        used = tuple(jnp.zeros(count, jnp.int32) for count in self._counts)
        chances = jnp.arange(length) == length - 1, self._keys[1:], draw(policy_key, length)
        (actors, _, carry), (steps, bonus, episodes, unscored) = jax.lax.scan(
            one_step, (state.actors, used, state.carry), chances
        )
        if unscored is not None:
            steps, episodes = scored_rollout(self._tasks, self._counts, steps, episodes, unscored)
        last_value = value and steps.final_value[-1]
        steps = steps._replace(final_value=jnp.where(steps.ended, steps.final_value, 0))
        after, reward = self._rewards(state.replace(actors=actors, carry=carry), steps, bonus)
        sums = tuple(EpisodeSums.over(*ends) for ends in episodes)
        return Rollout(steps._replace(reward=reward), state.carry, last_value, (after, sums))

    def _look(self, states: tuple[Any, ...]) -> TimeStep:
        obs, mask = self.map(seen_in, states)
        return TimeStep(self._algorithm.preprocess(obs), mask, states)

    @property
    def _batches(self) -> list[tuple[VectorEnv[Any, Any], Any]]:
        pairs = zip(self._tasks, self._counts, strict=True)
        return [(VectorEnv(scoring_late(task.env), count), task.params) for task, count in pairs]

    def _step(
        self,
        policy: Policy,
        value: Value | None,
        layouts: Sequence[Layouts],
        actors: tuple[Actors, ...],
        used: tuple[Array, ...],
        carry: Carry,
        is_last: Array,
        key: Array,
        chance: Any,
    ) -> Any:
        seen, size = self._look(tuple(own.states for own in actors)), self.num_envs
        action, following, extras = policy(carry, seen, chance)
        require_shapes("The policy's actions", action, jax.ShapeDtypeStruct((size,), jnp.int32))
        require_shapes("The policy's carry", following, carry)
        keys, actions = key_for_each(key, len(actors)), split(action, self._counts)
        actors, used, finals, steps, bonus, episodes, unscored = zip(
            *map(self._step_level, layouts, actors, used, actions, keys), strict=True
        )
        reward, paid, ended, truncated, success, ticks = join(steps)
        final_value = jnp.zeros(size)
        if value is not None:  # in one place for both uses, so that it is compiled once
            goes_on = truncated & self._algorithm.bootstrap_time_limit | is_last & ~ended
            final_value = self._values(value, following, finals, goes_on)
        carry = choose(ended, self._algorithm.initial_carry(size), following)
        step = Transition(
            seen.obs, seen.mask, action, reward, ended, final_value, paid, success, extras, ticks
        )
        return (actors, used, carry), (step, join(bonus), episodes, join(unscored))

    def _step_level(
        self, layouts: Layouts, actors: Actors, used: Array, action: Array, key: Array
    ) -> Any:
        envs, algorithm = layouts.envs, self._algorithm
        outcome: Outcome
        finals, outcome = advance_rows(envs, key, actors.states, action, layouts.params)
        ended = outcome.terminated | outcome.truncated
        with blamed(self._bonus, "step"):
            result = self._bonus.step(actors.bonus, actors.states, finals, ended)
            kept, bonus = pair(result, "the carry and the payments")
            require_shapes("Its carry", kept, actors.bonus)
            if bonus is not None:
                require_shapes("Its payments", bonus, outcome.reward)
        states = in_one_world(envs.env, layouts.restart(key, ended, used, finals))
        paid_now = payments(outcome.reward, outcome.info, self._term_weights)
        paid = jax.tree.map(jnp.add, actors.paid, paid_now)
        following = Actors(
            states=states,
            paid={name: jnp.where(ended, 0, total) for name, total in paid.items()},
            reported=jnp.where(ended, algorithm.starts is None, actors.reported),  # see `Starts`
            bonus=choose(ended, self._bonus.initial_carry(states), kept),
        )
        info, reward = outcome.info, paid_now["return"]
        if discounted := info.get("discounted"):  # within a skill
            reward = payments(discounted["reward"], discounted, self._term_weights)["return"]
        ends = ended, outcome.truncated, info["success"]
        step = reward, paid_now["return"], *ends, info.get("ticks")
        episodes = ended & actors.reported, paid | results(envs.env, outcome.info)
        return following, used + ended, finals, step, bonus, episodes, outcome.info.get("unscored")

    def _values(self, value: Value, carry: Carry, states: tuple[Any, ...], flags: Array) -> Array:
        """Of the flagged episodes, and 0 for the others."""

        def of(indices: Array) -> Array:
            def rows(tree: T) -> T:
                taken: T = jax.tree.map(lambda a: a.at[indices].get(mode="clip"), tree)
                return taken

            if len(states) == 1:
                obs, mask = self.map(seen_in, rows(states))
            else:
                obs, mask = rows(self.map(seen_in, states))
            found = value(rows(carry), self._algorithm.preprocess(obs), mask)
            require_shapes("The values", found, jax.ShapeDtypeStruct(indices.shape, jnp.float32))
            return found

        return replace_flagged(flags, of, jnp.zeros(len(flags)), _VALUE_GROUPS)

    def _rewards(
        self, state: RunState, steps: Transition, step_bonus: Array | None
    ) -> tuple[RunState, Array]:
        """The rewards to learn from: scaled, and with any bonus."""
        reward, algorithm = steps.reward, self._algorithm
        if algorithm.scale_rewards:
            scale, running = state.reward_scale.observe(
                state.running_return, reward, steps.ended, algorithm.gamma
            )
            state = state.replace(reward_scale=scale, running_return=running)
            reward = reward / scale.size
        with blamed(self._bonus, "update"):
            result = self._bonus.update(state.bonus, steps)
            kept, rollout_bonus = pair(result, "its state and the payments")
            require_shapes("Its state", kept, state.bonus)
            if rollout_bonus is not None:
                require_shapes("Its payments", rollout_bonus, reward)
        for bonus in (rollout_bonus, step_bonus):
            if bonus is not None:
                reward += algorithm.bonus_weight * bonus
        return state.replace(bonus=kept), reward
