"""The audit's episodes: one compiled batch, stepped from the host."""

import collections
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from factoriax.common.trees import rows_of
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState
from factoriax.game.env.single import FactoriaxEnv
from factoriax.trainer.search.batches import first_states, require_finite

Player = Callable[[EnvState, EnvParams], Array]

LANES = 64  # the one batch size, so that the step compiles once
_MOST_SITUATIONS = 1000


class Step(NamedTuple):
    """One row for each state, in NumPy."""

    states: EnvState
    masks: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray


class Visit(NamedTuple):
    """Where an episode has got to, and what it has earned. Fields may have a batch axis."""

    state: EnvState
    mask: np.ndarray
    total: np.ndarray
    discounted: np.ndarray


@functools.partial(jax.jit, static_argnums=0)
def _advance(env: FactoriaxEnv, states: EnvState, actions: Array, params: EnvParams) -> Any:
    def one(state: EnvState, action: Array) -> Any:
        state, outcome = env.advance(jax.random.key(0), state, action, params)
        return state, env.action_mask(state, params), outcome.reward, outcome.terminated

    return Step(*jax.vmap(one)(states, actions))


def start(env: FactoriaxEnv, params: EnvParams, layouts: int, seed: int) -> Visit:
    states = first_states(env, params, jax.random.split(jax.random.key(seed), layouts))
    masks = np.asarray(jax.vmap(env.action_mask, (0, None))(states, params))
    return Visit(states, masks, np.zeros(layouts), np.zeros(layouts))


def step(env: FactoriaxEnv, params: EnvParams, states: EnvState, actions: np.ndarray) -> Step:
    """One action for each of any number of states."""
    size = len(actions)
    chunks = np.resize(np.arange(size), (-(-size // LANES), LANES))
    parts = [_advance(env, rows_of(states, i), actions[i].astype(np.int32), params) for i in chunks]
    result: Step = jax.tree.map(lambda *arrays: np.concatenate(arrays)[:size], *parts)
    require_finite(result.rewards, actions)
    return result


def play(
    env: FactoriaxEnv, params: EnvParams, visits: Visit, choose: Callable[[Visit], np.ndarray]
) -> Iterator[tuple[Visit, np.ndarray]]:
    """Each step of these episodes, with which are still running. One that ends stays as it was."""
    running = np.ones(len(visits.total), bool)
    yield visits, running
    while running.any():
        states, masks, rewards, terminated = step(env, params, visits.state, choose(visits))
        weight = float(np.asarray(params.discount)) ** np.asarray(visits.state.timestep)
        after = Visit(states, masks, visits.total + rewards, visits.discounted + weight * rewards)
        for new, old in zip(jax.tree.leaves(after), jax.tree.leaves(visits), strict=True):
            new[~running] = old[~running]
        visits = after
        running = running & ~terminated & np.asarray(states.timestep < params.max_timesteps)
        yield visits, running


class Situations:
    """Varied states from play: some of each set of legal actions, at different places."""

    def __init__(self, wanted: int) -> None:
        self._wanted = wanted
        self._kept: dict[Any, dict[bytes, Visit]] = collections.defaultdict(dict)

    def add(self, visits: Visit, running: np.ndarray) -> None:
        states = visits.state
        poses = np.dstack([states.player_positions, states.player_directions])
        for lane in np.flatnonzero(running):
            situation = visits.mask[lane].tobytes(), bool(states.goal_reached[lane])
            if situation in self._kept or len(self._kept) < _MOST_SITUATIONS:
                places, pose = self._kept[situation], poses[lane].tobytes()
                if pose not in places and len(places) <= 2 * self._wanted // len(self._kept):
                    places[pose] = jax.tree.map(np.copy, rows_of(visits, lane))

    def sample(self, rng: np.random.Generator) -> list[Visit]:
        """Takes from each situation in turn, earliest first, so that rare ones are searched."""
        groups = [list(places.values()) for places in self._kept.values()]
        turns = itertools.zip_longest(*(groups[i] for i in rng.permutation(len(groups))))
        return [visit for turn in turns for visit in turn if visit is not None][: self._wanted]
