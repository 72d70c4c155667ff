"""Playing a list of actions again, through any wrappers, to learn what the game was given."""

import functools
from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from factoriax.common.compiling import quick_jit
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState
from factoriax.game.env.base import Environment, Outcome
from factoriax.game.env.wrappers import scoring_late

_CHUNK = 100  # steps played by one call, so that one compile serves episodes of any length

# Given a function, its first argument and examples of the others, it returns the compiled function
# of those others. A run passes one that keeps its programs on the disk.
Compiler = Callable[..., Callable[..., Any]]


def uncached(function: Callable[..., Any], static: object, *_: object) -> Callable[..., Any]:
    """Return the function, given its first argument, to be compiled when it is called."""
    return functools.partial(quick_jit(function, static_argnums=0), static)


class Played(NamedTuple):
    last: Any  # the environment's state at the end
    game_actions: np.ndarray  # one for each tick
    outcomes: Outcome  # this and the rest have a row for each step; a team's reward is the mean
    marks: np.ndarray | None
    states: Any  # if they were asked for


def marks_in(world: EnvState) -> Array | None:
    return None if world.memory is None else world.memory.marks


def ticks_of(env: Environment[Any, Any], before: Any, after: Any, outcome: Outcome) -> Any:
    """Return the game's actions in one step, which repeat if they are too few, and its ticks."""
    world = env.world(after)
    actions = outcome.info.get("actions", world.last_action[None])
    return actions, world.timestep - env.world(before).timestep


def spelled_out(actions: np.ndarray, ticks: int) -> np.ndarray:
    """Return the action of each tick, from what `ticks_of` gave."""
    return np.resize(actions, (ticks, *actions.shape[1:]))


def play(
    env: Any,
    params: EnvParams,
    last: Any,
    actions: Any,
    keys: Any = None,
    keep: bool = False,
    compiler: Compiler = uncached,
) -> Played:
    """Play from a state until the actions or the episode end. `keep` asks for every state."""
    chunks, blank = [], np.zeros((_CHUNK, *actions.shape[1:]), np.int32)
    keys = np.indices((len(actions), 2), np.uint32)[0] if keys is None else keys
    padded = np.concatenate([actions, blank], dtype=np.int32, casting="unsafe")
    steps = padded, np.pad(keys, ((0, _CHUNK), (0, 0)))
    program = compiler(_play_chunk, env, params, last, *(part[:_CHUNK] for part in steps))
    for first in range(0, max(len(actions), 1), _CHUNK):
        chunk = (part[first : first + _CHUNK] for part in steps)
        states, ticks, outcomes, marks = jax.device_get(program(params, last, *chunk))
        ended = np.append(outcomes.terminated | outcomes.truncated, True)
        count = min(len(actions) - first, int(ended.argmax()) + 1, _CHUNK)
        kept = ticks, outcomes, marks, states if keep else None
        chunks.append(jax.tree.map(itemgetter(slice(count)), kept))
        last = jax.tree.map(itemgetter(count - 1), states) if count else last
        if ended[:count].any():
            break
    ticks, *rest = jax.tree.map(lambda *parts: np.concatenate(parts), *chunks)
    return Played(last, np.concatenate([blank[:0], *map(spelled_out, *ticks)]), *rest)


def _play_chunk(env: Any, params: EnvParams, start: Any, actions: Array, keys: Array) -> Any:
    def one_step(before: Any, step: tuple[Array, Array]) -> Any:
        key = jax.random.wrap_key_data(step[1])
        after, outcome = scoring_late(env).advance(key, before, step[0], params)
        ticks, marks = ticks_of(env, before, after, outcome), marks_in(env.world(after))
        return after, (after, ticks, outcome._replace(reward=outcome.reward.mean()), marks)

    return jax.lax.scan(one_step, start, (actions, keys))[1]
