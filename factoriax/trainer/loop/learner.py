"""One member on one device's share of the environments: pure functions of its state."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike

from factoriax.common.streams import TRAINING, stream
from factoriax.game.engine.rows import choose
from factoriax.game.env.base import strongly_typed
from factoriax.game.env.vector import VectorEnv
from factoriax.trainer.loop import contract
from factoriax.trainer.loop.algorithm import Algorithm, Bonus, TrainState
from factoriax.trainer.loop.devices import (
    mean_over_devices,
    split_between_devices,
    sum_over_devices,
)
from factoriax.trainer.loop.metrics import MetricSums, total_names
from factoriax.trainer.loop.rollout import Envs, progress_of
from factoriax.trainer.loop.starts import Episodes, StartsState
from factoriax.trainer.loop.state import Hyperparameters, RewardScale, RunningEpisodes, RunState
from factoriax.trainer.loop.tasks import Seats, Task, join, key_for_each, split
from factoriax.trainer.loop.transitions import Demonstrations, Transition, inputs_and_masks
from factoriax.trainer.plugins import blamed, require_shapes


def for_member(
    algorithm: Algorithm, tasks: Sequence[Task], hyperparameters: Hyperparameters
) -> tuple[Algorithm, list[Task]]:
    """Return the algorithm with this member's numbers, and the tasks with its discount."""
    with blamed(algorithm, "__init__"):
        own = algorithm.bind(algorithm.spec, **hyperparameters.agent)
    return own, [task.with_discount(own.gamma, own.bootstrap_time_limit) for task in tasks]


def static_parts(algorithm: Algorithm, tasks: Sequence[Task], numbers: Hyperparameters) -> Any:
    """Return what a program reads of them, which is all but what `for_member` replaces."""
    names = [f.name for f in dataclasses.fields(algorithm) if f.name not in numbers.agent]
    settings = {name: getattr(algorithm, name) for name in names}
    return type(algorithm), settings, algorithm.spec, [task.with_discount(0, 0) for task in tasks]


def _room_for(algorithm: Algorithm, obs: Any) -> Demonstrations | None:
    """Return blank demonstrations, which the host replaces once it has searched."""
    if not (size := algorithm.wanted_demonstrations):
        return None
    blank = jax.tree.map(lambda a: jnp.zeros((size, *a.shape[1:]), a.dtype), obs)
    mask = jnp.ones((size, algorithm.spec.num_actions), bool)
    ended = jnp.zeros(size, bool) if algorithm.demonstration_length else None
    return Demonstrations(blank, mask, jnp.zeros(size, "i"), ended)


@dataclasses.dataclass(frozen=True, eq=False)
class Learner:
    algorithm: Algorithm
    tasks: Sequence[Task]
    counts: Sequence[int]  # of this device's environments, for each level

    @property
    def _bonus(self) -> Bonus:
        return self.algorithm.bonus if isinstance(self.algorithm.bonus, Bonus) else Bonus()

    def init(self, seed: Array, hyperparameters: Hyperparameters) -> RunState:
        algorithm, tasks = for_member(self.algorithm, self.tasks, hyperparameters)
        size = sum(self.counts)
        shared, own = split_between_devices(stream(seed, TRAINING), 1 + size)
        algorithm_key, bonus_key, key = jax.random.split(shared, 3)
        states = [
            VectorEnv(task.env, len(keys)).start(keys, task.params)
            for task, keys in zip(tasks, split(own[1:], self.counts), strict=True)
        ]
        if algorithm.stagger:  # they end at different times, so every rollout sees every stage
            shares = split(jax.random.uniform(own[0], (size,)), self.counts)
            states = [
                jax.vmap(task.env.capabilities.stagger, (0, 0, None))(batch, share, task.params)
                for task, batch, share in zip(tasks, states, shares, strict=True)
            ]
        states = [Seats(task.env).aligned(batch) for task, batch in zip(tasks, states, strict=True)]
        actors = tuple(
            self._begin(task, Episodes(batch, jnp.full(count, not algorithm.stagger)))
            for task, batch, count in zip(tasks, states, self.counts, strict=True)
        )
        obs, _ = inputs_and_masks(algorithm, tasks, states)
        first, carry = contract.start(algorithm, algorithm_key, obs, size)
        with blamed(self._bonus, "init"):
            bonus = strongly_typed(self._bonus.init(bonus_key, obs))
        starts = list(map(self._first_starts, tasks, states))
        return RunState(
            actors=actors,
            carry=carry,
            running_return=jnp.zeros(size),
            algorithm_per_env=first.per_env,
            starts_per_env=tuple(own.per_env for own in starts),
            weights=first.weights,
            algorithm=first.shared,
            reward_scale=RewardScale.create(),
            bonus=bonus,
            starts=tuple(own.shared for own in starts),
            key=jax.random.key_data(key),
            updates=jnp.int32(0),
            diverged=jnp.bool_(False),
            demonstrations=_room_for(algorithm, obs),
        )

    def _begin(self, task: Task, episodes: Episodes) -> RunningEpisodes:
        size = len(episodes.reported)
        with blamed(self._bonus, "initial_carry"):
            states = jax.vmap(functools.partial(self._bonus.reads, task.env))(episodes.states)
            bonus = contract.batch_first(self._bonus.initial_carry(states), size)
        return RunningEpisodes(
            states=episodes.states,
            paid=dict.fromkeys(total_names(task.env), jnp.zeros(size)),
            reported=episodes.reported,
            bonus=bonus,
        )

    def _first_starts(self, task: Task, states: Any) -> StartsState:
        if (starts := self.algorithm.starts) is None:
            return StartsState()
        with blamed(starts, "init"):
            worlds = Seats(task.env).worlds(states)
            first = strongly_typed(starts.init(task.env, task.params, worlds))
            contract.batch_first(first.per_env, len(jax.tree.leaves(worlds)[0]) // starts.sources)
        return first

    def update(
        self,
        state: RunState,
        hyperparameters: Hyperparameters,
        budget: Array,
        reached: ArrayLike = 0.0,
    ) -> tuple[RunState, MetricSums]:
        """Return the state after one rollout and the algorithm's update, and their metrics.

        `budget` is the run's, in updates, and `reached` the least that `Envs.progress` may be.
        """
        key, own = split_between_devices(
            jax.random.wrap_key_data(state.key), 3 + self.algorithm.rollout_steps
        )
        algorithm, tasks = for_member(self.algorithm, self.tasks, hyperparameters)
        scheduled = {}
        if algorithm.schedules:
            from factoriax.trainer.loop.schedules import scheduled_values

            progress = progress_of(state.updates, budget, reached)
            scheduled = scheduled_values(algorithm, state.updates, progress)
            present = hyperparameters.replace(agent=hyperparameters.agent | scheduled)
            algorithm, tasks = for_member(self.algorithm, self.tasks, present)
        terms = hyperparameters.term_weights
        parts = algorithm, tasks, self.counts, self._bonus, terms
        envs = Envs(budget, reached, *parts, state, own[2:])
        before = TrainState(state.weights, state.algorithm, state.algorithm_per_env)
        learned, rollout, metrics = contract.update(algorithm, before, envs, own[0])
        after, episodes = rollout.trainer
        # A member that has diverged keeps its last finite weights, and the others go on.
        flat = ravel_pytree(learned.weights)[0].astype(jnp.float32)
        diverged = state.diverged | ~jnp.isfinite(flat @ flat)
        after = after.replace(
            weights=jax.tree.map(
                lambda old, new: jnp.where(diverged, old, new), state.weights, learned.weights
            ),
            algorithm=learned.shared,
            algorithm_per_env=learned.per_env,
            key=jax.random.key_data(key),
            updates=state.updates + 1,
            diverged=diverged,
        )
        if algorithm.starts is not None:
            after, of_starts = self._restart(after, tasks, rollout.transitions, own[1])
            metrics |= of_starts
        metrics = mean_over_devices(metrics)
        metrics |= {f"scheduled_{name}": value for name, value in scheduled.items()}
        if algorithm.scale_rewards:
            metrics["reward_scale"] = after.reward_scale.size
        return after, MetricSums(sum_over_devices(episodes), jnp.float32(1), metrics)

    def _restart(
        self, state: RunState, tasks: Sequence[Task], transitions: Transition, key: Array
    ) -> tuple[RunState, Mapping[str, Array]]:
        starts, keys = self.algorithm.starts, key_for_each(key, len(tasks))
        assert starts is not None

        def of_level(index: int, steps: Transition) -> Any:
            task, actors = tasks[index], state.actors[index]
            before = StartsState(state.starts_per_env[index], state.starts[index])
            seats = Seats(task.env)  # a source of starts sees each team once
            running, steps = (
                seats.worlds(Episodes(actors.states, actors.reported)),
                seats.worlds(steps, 1),
            )
            with blamed(starts, "restart"):
                after, flags, new = starts.restart(
                    before, task.env, task.params, running, steps, keys[index]
                )
                require_shapes("Its state", after, before)
                require_shapes("Its flags and episodes", (flags, new), (running.reported, running))
                metrics = contract.numbers(starts.metrics(after))
            flags = seats.repeated(flags)
            new = Episodes(seats.rows(new.states), seats.repeated(new.reported))
            return *after, flags, choose(flags, self._begin(task, new), actors), metrics

        steps = split(transitions._replace(extras=None), self.counts, axis=1)
        per_env, shared, flags, actors, metrics = zip(
            *map(of_level, range(len(tasks)), steps), strict=True
        )
        carry = choose(join(flags), self.algorithm.initial_carry(sum(self.counts)), state.carry)
        state = state.replace(actors=actors, carry=carry, starts_per_env=per_env, starts=shared)
        return state, jax.tree.map(lambda *each: sum(each) / len(each), *metrics)
