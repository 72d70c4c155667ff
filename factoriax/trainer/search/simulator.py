"""Plays many lists of moves at once, each from a saved state, in one compiled loop.

A *job* is a generator. It yields a state and steps to play from it, and is sent how that ended.
So it reads as a plain sequence of trials, while the simulator keeps its lanes full.
"""

import functools
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from factoriax.common.compiling import default_device, loop_options
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.players.skills import move_mask, next_action
from factoriax.game.engine.rows import choose
from factoriax.game.engine.state import EnvState
from factoriax.game.env.base import narrow_params, shapes_of
from factoriax.game.env.single import FactoriaxEnv
from factoriax.trainer.search.batches import require_finite
from factoriax.trainer.search.counts import counts_of

T = TypeVar("T")
Step = tuple[int, int]  # a move, and the most ticks that it goes on for
Saved = Any  # one state, as a NumPy record

LANES = 32
MAX_STEPS = 64  # of one request
_FEWEST_TURNS, _MOST_TURNS = 8, 256  # of the loop, between visits to the host


class Played(NamedTuple):
    state: Saved
    counts: np.ndarray
    mask: np.ndarray  # of moves
    reward: float
    ended: bool
    ticks: list[int]  # that each step took


Job: TypeAlias = Generator[tuple[Saved, Sequence[Step]], Played, T]


class _Lanes(NamedTuple):
    steps: Any  # [lanes, MAX_STEPS, 2]
    length: Any
    cursor: Any
    ticks: Any  # [lanes, MAX_STEPS]
    reward: Any
    ended: Any

    @property
    def busy(self) -> Any:
        return (self.cursor < self.length) & ~self.ended


def _play(
    env: FactoriaxEnv, params: EnvParams, ends_at_goal: Array, states: EnvState, lanes: _Lanes
) -> Any:
    def tick(state: EnvState, move: Array) -> Any:
        action, going_on = next_action(state, params, move, env.offers_done)
        state, outcome = env.advance(jax.random.key(0), state, action, params)  # draws nothing
        ended = outcome.terminated | outcome.truncated | (ends_at_goal & state.goal_reached)
        return state, going_on, outcome.reward, ended

    def turn(loop: tuple[Array, EnvState, _Lanes]) -> tuple[Array, EnvState, _Lanes]:
        turns, states, now = loop
        at = np.arange(LANES), jnp.minimum(now.cursor, MAX_STEPS - 1)
        move, most = now.steps[at].T
        after, going_on, reward, ended = jax.vmap(tick)(states, jnp.where(now.busy, move, 0))
        happens = now.busy & going_on
        ticks = now.ticks[at] + happens
        following = now._replace(
            cursor=now.cursor + (now.busy & (~going_on | (ticks >= most))),
            ticks=now.ticks.at[at].set(ticks),
            reward=now.reward + jnp.where(happens, reward, 0),
            ended=now.ended | (happens & ended),
        )
        return turns + 1, choose(happens, after, states), following

    def unfinished(loop: tuple[Array, EnvState, _Lanes]) -> Array:
        turns, _, now = loop
        all_go_on = (now.busy == lanes.busy).all()
        return now.busy.any() & (turns < jnp.where(all_go_on, _MOST_TURNS, _FEWEST_TURNS))

    _, states, after = lax.while_loop(unfinished, turn, (jnp.int32(0), states, lanes))
    masks = jax.vmap(lambda state: move_mask(state, env.action_mask(state, params)))(states)
    return states, after, jax.vmap(counts_of)(states), masks


class Simulator:
    """`steps` counts the game's ticks that it has played."""

    def __init__(self, env: FactoriaxEnv, params: EnvParams, ends_at_goal: bool) -> None:
        self.env, self.params = env, narrow_params(env, params)
        leaves, self._structure = jax.tree.flatten_with_path(shapes_of(env, params)[1])
        self._record = np.dtype(
            [
                (jax.tree_util.keystr(path, simple=True, separator="."), leaf.dtype, leaf.shape)
                for path, leaf in leaves
            ]
        )
        self.steps = 0
        # Most searches that end at the goal are over sooner than their compile.
        options = loop_options(default_device(), 0 if ends_at_goal else 2**31)
        play = jax.jit(functools.partial(_play, env), compiler_options=options)
        self._play = functools.partial(play, self.params, np.bool_(ends_at_goal))

    def saved(self, states: EnvState) -> np.ndarray:
        """A batch of states as records, whose fields are named like `tiles.label`."""
        leaves = jax.tree.leaves(states)
        records = np.zeros(len(leaves[0]), self._record)
        for name, leaf in zip(self._record.names or (), leaves, strict=True):
            records[name] = leaf
        return records

    def restored(self, records: Any) -> EnvState:
        leaves = [np.asarray(records[name]) for name in self._record.names or ()]
        states: EnvState = jax.tree.unflatten(self._structure, leaves)
        return states

    def results(self, jobs: Iterable[Job[T]]) -> list[T]:
        """What each job returns."""
        found: dict[int, T] = {}

        def keeping(index: int, job: Job[T]) -> Job[None]:
            found[index] = yield from job

        for _ in self.run(keeping(*pair) for pair in enumerate(jobs)):
            pass
        return [found[index] for index in range(len(found))]

    def run(self, jobs: Iterable[Job[None]]) -> Iterator[None]:
        """Takes a job whenever a lane is free, and pauses after each call of the compiled loop."""
        waiting, states = iter(jobs), np.zeros(LANES, self._record)
        running: list[Job[None] | None] = [None] * LANES
        sizes = (MAX_STEPS, 2), (), (), (MAX_STEPS,), (), ()
        types = np.int32, np.int32, np.int32, np.int32, np.float32, bool
        lanes = _Lanes(*(np.zeros((LANES, *s), t) for s, t in zip(sizes, types, strict=True)))

        def load(lane: int, played: Any) -> None:
            for field in lanes:
                field[lane] = 0
            while job := running[lane] or next(waiting, None):
                try:
                    states[lane], steps = job.send(played) if running[lane] else next(job)
                except StopIteration:
                    running[lane] = None
                    continue
                running[lane], lanes.length[lane] = job, len(steps)
                lanes.steps[lane, : len(steps)] = np.reshape(steps, (-1, 2))
                return

        for lane in range(LANES):
            load(lane, None)
        while any(running):
            before = int(lanes.ticks.sum())
            found = self._play(self.restored(states), lanes)
            after, lanes, counts, masks = jax.tree.map(np.array, found)
            states = self.saved(after)
            self.steps += int(lanes.ticks.sum()) - before
            require_finite(lanes.reward, after.last_action)
            for lane in np.flatnonzero(~lanes.busy).tolist():
                if running[lane]:
                    ticks = lanes.ticks[lane, : lanes.length[lane]].tolist()
                    seen = states[lane].copy(), counts[lane].copy(), masks[lane].copy()
                    load(lane, Played(*seen, float(lanes.reward[lane]), lanes.ended[lane], ticks))
            yield
