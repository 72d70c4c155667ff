"""Episodes on the host, one at a time: played by an agent, or replayed from a recording."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.utils import seeding
from jax import Array
from minari.data_collector import EpisodeBuffer

from factoriax.common.compiling import compiled_method
from factoriax.common.trees import joined, rows_of
from factoriax.errors import InputError
from factoriax.game.engine.rows import choose
from factoriax.game.env.adapters.gymnasium_common import advance, draw_key
from factoriax.game.env.base import Outcome, shapes_of
from factoriax.game.env.wrappers import state_on
from factoriax.game.recordings.recording import Recording
from factoriax.trainer.loop import contract
from factoriax.trainer.loop.evaluation import Player
from factoriax.trainer.loop.tasks import Task, observation_and_mask
from factoriax.trainer.loop.transitions import inputs_and_masks

MAX_EPISODES = 10**9
_CHUNK = 50  # steps of one compiled call
_MOST_AT_ONCE = 32
_MOST_BYTES = 2**27  # of the observations of the episodes that are played at once


class _Steps(NamedTuple):
    """What some steps took, and what they led to."""

    action: Array
    is_random: Array
    obs: Any
    mask: Array
    outcome: Outcome


@dataclasses.dataclass(frozen=True, eq=False)
class Collector:
    """Plays as a single Gymnasium environment would, so that an episode's seed repeats it."""

    task: Task
    player: Player
    random_share: float

    def episodes(self, count: int, seed: int) -> Iterator[EpisodeBuffer]:
        """Yield so many. Their seeds are far from the small ones that a user will test on."""
        env, params, _ = self.task
        one = sum(a.size * a.dtype.itemsize for a in jax.tree.leaves(shapes_of(env, params)[0]))
        fitting = _MOST_BYTES // (one * (env.time_limit(params) or 1000))
        size = max(1, min(fitting, _MOST_AT_ONCE))
        for first in range(0, count, size):
            seeds = [(seed + 1) * MAX_EPISODES + first + index for index in range(size)]
            keys = jnp.stack([draw_key(seeding.np_random(one)[0]) for one in seeds])
            loop, start = self._begin(keys)
            chunks, running = [], np.arange(size) < count - first
            while running.any():
                loop, steps = self._play(loop)
                chunks.append(steps := jax.device_get(steps))
                running &= ~(steps.outcome.terminated | steps.outcome.truncated).any(axis=0)
            start = jax.device_get(start)
            for index, own_seed in enumerate(seeds[: count - first]):
                own = [jax.tree.map(itemgetter(np.s_[:, index]), chunk) for chunk in chunks]
                yield _episode(rows_of(start, index), joined(own), own_seed)

    @compiled_method
    def _begin(self, keys: Array) -> Any:
        env, params, _ = self.task
        states = jax.vmap(env.start, (0, None))(keys, params)
        seen = jax.vmap(lambda state: observation_and_mask(env, state, params))(states)
        return (keys, states, seen[1], self.player.algorithm.initial_carry(len(keys))), seen

    @compiled_method
    def _play(self, loop: Any) -> tuple[Any, _Steps]:
        (env, params, _), (algorithm, weights, greedy, _) = self.task, self.player

        def one_step(loop: Any, _: None) -> tuple[Any, _Steps]:
            keys, states, legal, carry = loop
            own, when, which = jax.random.split(jax.random.fold_in(keys[0], 2**31), 3)
            seen = inputs_and_masks(algorithm, [self.task], [states], algorithm.observe)
            action, carry = contract.act(algorithm, weights, carry, *seen, own, greedy)
            is_random = jax.random.uniform(when, action.shape) < self.random_share
            drawn = jax.random.categorical(which, jnp.where(legal, 0.0, -jnp.inf))
            action = choose(is_random, drawn, action)
            step = jax.vmap(functools.partial(advance, env), (0, 0, 0, None))
            keys, states, (obs, mask, outcome) = step(keys, states, action, params)
            return (keys, states, mask, carry), _Steps(action, is_random, obs, mask, outcome)

        return jax.lax.scan(one_step, loop, length=_CHUNK)


def replayer(task: Task) -> Callable[[Recording, str], EpisodeBuffer]:
    """Return a function from a recording and its name to its episode, as this level shows it."""
    env, params, _ = task
    if env.level is None or not env.capabilities.is_direct:
        raise InputError(
            "A recording has a level's own actions: no skills, wrapped steps or factory."
        )
    shapes = jax.tree.map(np.shape, shapes_of(env.unwrapped, params)[1])

    @jax.jit
    def play(state: Any, actions: Array) -> Any:
        def one_step(state: Any, action: Array) -> Any:
            _, state, seen = advance(env, jax.random.key(0), state, action, params)
            return state, _Steps(action, jnp.bool_(False), *seen)

        return jax.lax.scan(one_step, state, actions)

    def episode(recording: Recording, name: str) -> EpisodeBuffer:
        count, like = len(recording), jax.tree.map(np.shape, recording.start) == shapes
        if not count or recording.actions.ndim > 1:
            raise InputError(f"{name} is no episode of one player: it is empty, or a team's.")
        if recording.level != env.name or not like or not _same_rules(recording.params, params):
            raise InputError(
                f"{name} was recorded on {recording.level}, and not under these settings of "
                f"{env.name}. Give the level's settings beside it, as for training."
            )
        state = first = state_on(env, recording.start)
        chunks = []
        for actions in np.pad(recording.actions, (0, -count % _CHUNK)).reshape(-1, _CHUNK):
            state, steps = play(state, actions.astype(np.int32))
            chunks.append(jax.device_get(steps))
        steps = jax.tree.map(itemgetter(slice(count)), joined(chunks))
        steps.outcome.truncated[-1] = not steps.outcome.terminated[-1]  # the player may have left
        start = jax.device_get(observation_and_mask(env, first, params))
        return _episode(start, steps, None)

    return episode


def _same_rules(recorded: Any, own: Any) -> bool:
    """The discount only shapes rewards, which are worked out anew."""
    names = [f.name for f in dataclasses.fields(own) if not f.name.startswith("_")]
    rules = set(names) - {"discount", "bootstrap_time_limit"}
    return all(getattr(recorded, name) == getattr(own, name) for name in rules)


def _episode(start: tuple[Any, Any], steps: _Steps, seed: int | None) -> EpisodeBuffer:
    """Return the steps up to the first end. Observations and infos begin with the start's."""
    length = 1 + int(np.argmax(steps.outcome.terminated | steps.outcome.truncated))
    action, is_random, obs, mask, outcome = jax.tree.map(itemgetter(slice(length)), steps)
    obs, mask = jax.tree.map(lambda a, b: np.concatenate([a[None], b]), start, (obs, mask))
    after = {"is_random": is_random, **{key: outcome.info[key] for key in ("score", "success")}}
    return EpisodeBuffer(
        seed=seed,
        observations=obs,
        actions=action.astype(np.int64),
        rewards=outcome.reward,
        terminations=outcome.terminated,
        truncations=outcome.truncated,
        infos={"action_mask": mask.astype(np.int8)}
        | {key: np.insert(values, 0, 0) for key, values in after.items()},
    )
