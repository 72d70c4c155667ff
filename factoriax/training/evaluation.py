"""Whole episodes from the level's true start, for any way of choosing actions."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.engine.batching import anywhere, choose
from factoriax.env.base import Environment
from factoriax.env.vector import VectorEnv
from factoriax.training import contract
from factoriax.training.algorithm import Algorithm, Weights
from factoriax.training.late_scores import scoring_late
from factoriax.training.metrics import EpisodeSums, payments, results
from factoriax.training.seats import seated

# Of the first episode, at most this many actions are kept for a replay.
MAX_REPLAY_STEPS = 10_000
_KEYS_PER_BLOCK = 2**20 + 1

# (key, batch of states, carry) -> (actions, carry)
Player = Callable[[Array, Any, Any], tuple[Array, Any]]


class Evaluation(NamedTuple):
    episodes: EpisodeSums
    first_start: Any
    first_actions: Array
    first_length: Array
    unscored: Any  # on a factory level, what the episodes built: their sums lack its score


class _Loop(NamedTuple):
    time: Array
    batch: Any
    carry: Any
    running: Array
    totals: dict[str, Any]
    first_actions: Array
    first_length: Array  # in actions, which may take several ticks


def learned_player(
    algorithm: Algorithm, env: Environment[Any, Any], params: Any, weights: Weights, greedy: bool
) -> Player:
    """The network alone, from the observation and the action mask."""

    def play(key: Array, batch: Any, carry: Any) -> tuple[Array, Any]:
        obs, mask = jax.vmap(lambda state: algorithm.observe(env, state, params))(batch)
        return contract.act(algorithm, weights, carry, obs, mask, key, greedy)

    return play


def evaluate(
    env: Environment[Any, Any],
    params: Any,
    term_weights: Mapping[str, Array],
    player: Player,
    carry: Any,
    key: Array,
    size: int,
    block: Array,
    episodes: Array,
    start: Any = None,
) -> Evaluation:
    """One block of `size` among so many episodes. Each is played once, to its end, so that short
    episodes count no more than long ones. `start` replaces the layouts that the key would draw.
    """
    params, numbers = env.for_own_states(params), block * size + jnp.arange(size)
    keys = jax.vmap(jax.random.fold_in, (None, 0))(key, jnp.append(0, 1 + numbers))
    if start is None:
        start = VectorEnv(env, size).start(keys[1:], params)

    of_team = (env.players,) if env.players > 1 else ()

    @jax.jit  # so that it is traced once for both uses
    def step(time: Array, batch: Any, carry: Any) -> tuple[Any, Any, Array, Array, Any, Any]:
        now = jax.random.split(
            jax.random.fold_in(keys[0], block * _KEYS_PER_BLOCK + time), 1 + size
        )
        actions, carry = player(now[0], seated(env, batch), carry)
        actions = actions.reshape(size, *of_team)
        advance = jax.vmap(scoring_late(env).advance, (0, 0, 0, None))
        batch, outcome = advance(now[1:], batch, actions, params)
        paid = payments(outcome.reward, outcome.info, term_weights)
        ended = outcome.terminated | outcome.truncated
        read = results(env, outcome.info) | {"unscored": outcome.info.get("unscored")}
        return batch, carry, actions, ended, paid, read

    def go_on(loop: _Loop) -> _Loop:
        batch, carry, actions, ended, paid, read = step(loop.time, loop.batch, loop.carry)
        totals = {name: loop.totals[name] + value for name, value in paid.items()} | read
        return _Loop(
            loop.time + 1,
            batch,
            carry,
            loop.running & ~ended,
            choose(loop.running, totals, loop.totals),
            loop.first_actions.at[loop.time].set(actions[0], mode="drop"),
            loop.first_length + loop.running[0],
        )

    time = jnp.int32(0)
    *_, paid, read = jax.eval_shape(step, time, start, carry)
    running, actions = numbers < episodes, jnp.zeros((MAX_REPLAY_STEPS, *of_team), jnp.int32)
    totals = jax.tree.map(jnp.zeros_like, paid | read)
    first = _Loop(time, start, carry, running, totals, actions, time)
    last = jax.lax.while_loop(lambda loop: anywhere(loop.running), go_on, first)
    unscored = last.totals.pop("unscored")
    return Evaluation(
        EpisodeSums.over(running, last.totals),
        jax.tree.map(lambda leaf: leaf[0], start),
        last.first_actions,
        last.first_length,
        unscored,
    )
