"""Acting in a batch of environments. The episodes' statistics come from here, for any algorithm."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.engine.batching import choose, for_flagged
from factoriax.env.base import Environment, Outcome
from factoriax.env.vector import VectorEnv
from factoriax.plugins import blamed, require_shapes
from factoriax.training.algorithm import Algorithm
from factoriax.training.bonus import Bonus
from factoriax.training.metrics import EpisodeSums, payments, results
from factoriax.training.state import Actors, RunState
from factoriax.training.tasks import Task, join, key_for_each, split
from factoriax.training.transitions import Carry, Obs, Rollout, TimeStep, Transition

T = TypeVar("T")
Policy = Callable[[Carry, TimeStep, Any], tuple[Array, Carry, Any]]
Value = Callable[[Carry, Obs, Array], Array]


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
        state = self._state

        def one_step(now: tuple[Any, Carry], chance: tuple[Array, Any]) -> Any:
            return self._step(policy, value, *now, *chance)

        chances = self._keys[1:], draw(self._keys[0], self._algorithm.rollout_steps)
        (actors, carry), (transitions, bonus, episodes) = jax.lax.scan(
            one_step, (state.actors, state.carry), chances
        )
        after, reward = self._rewards(state.replace(actors=actors, carry=carry), transitions, bonus)
        sums = tuple(EpisodeSums.over(*ends) for ends in episodes)
        last_value = value and value(carry, *self._look(actors)[:2])
        return Rollout(transitions._replace(reward=reward), state.carry, last_value, (after, sums))

    def _look(self, actors: Sequence[Actors]) -> TimeStep:
        states = tuple(own.states for own in actors)
        obs = self._algorithm.preprocess(join([own.obs for own in actors]))
        return TimeStep(obs, self._masks(states), states)

    @property
    def _batches(self) -> list[tuple[VectorEnv[Any, Any], Any]]:
        pairs = zip(self._tasks, self._counts, strict=True)
        return [(VectorEnv(task.env, count), task.params) for task, count in pairs]

    def _masks(self, states: Sequence[Any]) -> Array:
        pairs = zip(self._batches, states, strict=True)
        return join([envs.action_mask(own, params) for (envs, params), own in pairs])

    def _step(
        self,
        policy: Policy,
        value: Value | None,
        actors: tuple[Actors, ...],
        carry: Carry,
        key: Array,
        chance: Any,
    ) -> Any:
        seen, size = self._look(actors), self.num_envs
        action, following, extras = policy(carry, seen, chance)
        require_shapes("The policy's actions", action, jax.ShapeDtypeStruct((size,), jnp.int32))
        require_shapes("The policy's carry", following, carry)
        keys, actions = key_for_each(key, len(actors)), split(action, self._counts)
        actors, finals, final_obs, steps, bonus, episodes = zip(
            *map(self._step_level, self._batches, actors, actions, keys), strict=True
        )
        reward, ended, truncated, success = join(steps)
        final_value = jnp.zeros(size)
        if value is not None and self._algorithm.bootstrap_time_limit:
            last = following, join(final_obs), self._masks(finals)
            final_value = self._final_values(value, last, truncated)
        carry = choose(ended, self._algorithm.initial_carry(size), following)
        step = Transition(
            seen.obs, seen.mask, action, reward, ended, final_value, reward, success, extras
        )
        return (actors, carry), (step, join(bonus), episodes)

    def _step_level(
        self, batch: tuple[VectorEnv[Any, Any], Any], actors: Actors, action: Array, key: Array
    ) -> Any:
        (envs, params), algorithm = batch, self._algorithm
        outcome: Outcome
        final_obs, finals, outcome = envs.advance(key, actors.states, action, params)
        ended = outcome.terminated | outcome.truncated
        with blamed(self._bonus, "step"):
            kept, bonus = self._bonus.step(actors.bonus, actors.states, finals, ended)
            require_shapes("Its carry", kept, actors.bonus)
            if bonus is not None:
                require_shapes("Its payments", bonus, outcome.reward)
        obs, states = envs.restart(key, ended, final_obs, finals, params)
        paid_now = payments(outcome.reward, outcome.info, self._term_weights)
        paid = jax.tree.map(jnp.add, actors.paid, paid_now)
        following = Actors(
            states=states,
            obs=obs,
            paid={name: jnp.where(ended, 0, total) for name, total in paid.items()},
            reported=jnp.where(ended, algorithm.starts is None, actors.reported),  # see `Starts`
            bonus=choose(ended, self._bonus.initial_carry(states), kept),
        )
        step = paid_now["return"], ended, outcome.truncated, outcome.info["success"]
        episodes = ended & actors.reported, paid | results(envs.env, outcome.info)
        return following, finals, final_obs, step, bonus, episodes

    def _final_values(self, value: Value, last: Any, truncated: Array) -> Array:
        def fill(indices: Array, values: Array) -> Array:
            carry, obs, mask = jax.tree.map(lambda a: a.at[indices].get(mode="clip"), last)
            found = value(carry, self._algorithm.preprocess(obs), mask)
            require_shapes("The values", found, jax.ShapeDtypeStruct(indices.shape, values.dtype))
            return values.at[indices].set(found, mode="drop")

        return for_flagged(truncated, fill, jnp.zeros(len(truncated)))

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
            kept, rollout_bonus = self._bonus.update(state.bonus, steps)
            require_shapes("Its state", kept, state.bonus)
            if rollout_bonus is not None:
                require_shapes("Its payments", rollout_bonus, reward)
        for bonus in (rollout_bonus, step_bonus):
            if bonus is not None:
                reward += algorithm.bonus_weight * bonus
        return state.replace(bonus=kept), reward
