"""Whole episodes from the level's true start, played by an algorithm's `act`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.engine.batching import anywhere, choose
from factoriax.env.vector import VectorEnv
from factoriax.training import contract
from factoriax.training.algorithm import Algorithm, Weights
from factoriax.training.metrics import EpisodeSums, results, step_totals, with_score
from factoriax.training.seats import Seats
from factoriax.training.tasks import Task

MAX_REPLAY_STEPS = 10_000
_KEYS_PER_BLOCK = 2**20 + 1


class Player(NamedTuple):
    """Who is evaluated."""

    algorithm: Algorithm
    weights: Weights
    greedy: bool
    term_weights: Mapping[str, Array]


class Replay(NamedTuple):
    """What it takes to play a block's first episode again, for up to `MAX_REPLAY_STEPS`."""

    start: Any
    actions: Array
    keys: Array  # as raw words: those that its steps were given
    length: Array


class Evaluation(NamedTuple):
    episodes: EpisodeSums
    replay: Replay
    late: tuple[Array, Array] | None  # each episode's score and success, if the sums lack them

    def settled(self) -> "Evaluation":
        """On the host, return it with those in the sums."""
        late = [np.sum(part, dtype=np.float64) for part in self.late or ()]
        sums = with_score(self.episodes.sums, *late) if late else self.episodes.sums
        return self._replace(episodes=self.episodes.replace(sums=sums))


class _Loop(NamedTuple):
    time: Array
    batch: Any
    carry: Any
    running: Array
    totals: dict[str, Any]
    replay: Replay


def evaluate(
    task: Task, player: Player, key: Array, size: int, block: Array, episodes: Array, held_out: Any
) -> Evaluation:
    """Play one block of `size` among so many episodes, on its `held_out` tasks if it has any.

    Each is played once, to its end, so that short episodes count no more than long ones.
    """
    env, seats, algorithm = task.env, Seats(task.env), player.algorithm
    params, numbers = env.for_own_states(task.params), block * size + jnp.arange(size)
    keys = jax.vmap(jax.random.fold_in, (None, 0))(key, jnp.append(0, 1 + numbers))
    if held_out is None:
        start = VectorEnv(env, size).start(keys[1:], params)
    else:
        start = jax.vmap(env.start_on)(held_out)

    @jax.jit  # so that it is traced once for both uses
    def step(time: Array, batch: Any, carry: Any) -> tuple[Any, Any, Array, Any, Any, Any]:
        now = jax.random.split(
            jax.random.fold_in(keys[0], block * _KEYS_PER_BLOCK + time), 1 + size
        )
        obs, mask = jax.vmap(lambda row: algorithm.observe(env, row, task.params))(
            seats.rows(batch)
        )
        actions, carry = contract.act(
            algorithm, player.weights, carry, obs, mask, now[0], player.greedy
        )
        actions = actions.reshape(size, *env.action_shape)
        advance = jax.vmap(env.scoring_late().advance, (0, 0, 0, None))
        batch, outcome = advance(now[1:], batch, actions, params)
        reward, terminated, truncated, info = seats.of_team(outcome)
        added = step_totals(reward, info, player.term_weights)
        read = results(env, info) | {"unscored": info.get("unscored")}
        first = actions[0], jax.random.key_data(now[1])
        return batch, carry, terminated | truncated, first, added, read

    def go_on(loop: _Loop) -> _Loop:
        batch, carry, ended, first, added, read = step(loop.time, loop.batch, loop.carry)
        totals = {name: loop.totals[name] + value for name, value in added.items()} | read
        replay = loop.replay._replace(
            actions=loop.replay.actions.at[loop.time].set(first[0], mode="drop"),
            keys=loop.replay.keys.at[loop.time].set(first[1], mode="drop"),
            length=loop.replay.length + loop.running[0],
        )
        totals = choose(loop.running, totals, loop.totals)
        return _Loop(loop.time + 1, batch, carry, loop.running & ~ended, totals, replay)

    time, counted = jnp.int32(0), numbers < episodes
    carry = algorithm.initial_carry(size * env.players)
    *_, first, added, read = jax.eval_shape(step, time, start, carry)
    blank = (jnp.zeros((MAX_REPLAY_STEPS, *part.shape), part.dtype) for part in first)
    replay = Replay(jax.tree.map(lambda leaf: leaf[0], start), next(blank), next(blank), time)
    loop = _Loop(time, start, carry, counted, jax.tree.map(jnp.zeros_like, added | read), replay)
    last = jax.lax.while_loop(lambda loop: anywhere(loop.running), go_on, loop)
    unscored = last.totals.pop("unscored")
    late = None if unscored is None else env.settle(unscored, counted)
    return Evaluation(EpisodeSums.over(counted, last.totals), last.replay, late)
