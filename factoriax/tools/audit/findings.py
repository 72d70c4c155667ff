"""Auditing a reward: what looping and idling earn, beside solving the level."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple, cast

import jax
import numpy as np

from factoriax.common.checks import whole_number
from factoriax.common.trees import rows_of, stacked
from factoriax.game.engine.constants import Action
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState
from factoriax.game.env.base import AnyEnvironment
from factoriax.game.env.requirements import require
from factoriax.game.env.single import FactoriaxEnv
from factoriax.tools.audit.play import LANES, Player, Situations, Visit, play, start
from factoriax.tools.audit.search import Loop, confirm, distinct, search

LAYOUTS = 8
MAX_STEPS = 20_000
MAX_DEPTH = 32
MAX_STARTS = 1000
# Each layout is played once idly, once by the player, and then with these shares of random actions.
_NOISE = np.repeat([0, 0, 0.2, 0.5, 1, 1, 1, 1], LAYOUTS)
_IDLE, _SOLVING = slice(0, LAYOUTS), slice(LAYOUTS, 2 * LAYOUTS)


class Returns(NamedTuple):
    """What one episode earned.

    Attributes:
        total: The sum of its rewards.
        discounted: Their sum under `params.discount`.
    """

    total: float
    discounted: float


@dataclasses.dataclass(frozen=True)
class Exploit:
    """Actions that bring the world back to where it was and pay, lap after lap.

    Attributes:
        actions: One lap. A single `NOOP` means that standing still pays.
        pay_per_step: The mean reward of a step while the lap is repeated.
        state: The state in which the lap begins and ends.
        returns: What an episode earns by reaching `state` and then repeating the lap to its end.
    """

    actions: tuple[Action, ...]
    pay_per_step: float
    state: EnvState
    returns: Returns


@dataclasses.dataclass(frozen=True)
class Audit:
    """What an audit found. A reward is suspect if a loop or idling earns more than solving.

    Attributes:
        loops: One paying loop of each kind, with the best paid first.
        standing_still: What `NOOP` pays at the best place found, or None if it pays nowhere.
        idling: What `NOOP` earns from the start, as a mean over eight layouts.
        solving: What the player earns, as a mean over the layouts that it solved. It is None if no
            player was given, or if it solved none.
        starts: The number of states that were searched from.
    """

    loops: tuple[Exploit, ...]
    standing_still: Exploit | None
    idling: Returns
    solving: Returns | None
    starts: int


def audit(
    env: AnyEnvironment,
    params: EnvParams,
    player: Player | None = None,
    *,
    depth: int = 8,
    starts: int = 96,
    seed: int = 0,
) -> Audit:
    """Search a reward for short loops of actions that pay without making progress.

    The search is not exhaustive, so finding none is evidence and not proof.

    Args:
        env: A level's environment, with the reward to audit and no wrapper that changes its steps.
        params: Its settings. The time limit may be at most 20,000 steps.
        player: A function `(state, params) -> action` that solves the level. It leads the search
            to the level's later states, and gives the return to compare loops with.
        depth: The most actions in one lap, up to 32.
        starts: How many states to search from, up to 1,000. They are reached in play.
        seed: What the layouts and the random play are drawn from.

    Returns:
        The loops that were found, beside what idling and solving earn.

    Raises:
        InputError: If the environment cannot be audited, or a number is out of range.
    """
    require("audit", env)
    env = cast(FactoriaxEnv, env.unwrapped)  # of a team, the selected player acts
    whole_number(depth, "The audit's depth", 1, MAX_DEPTH)
    whole_number(starts, "The audit's starts", 1, MAX_STARTS)
    whole_number(seed, "The audit's seed", 0, 2**31 - 1)
    whole_number(np.asarray(params.max_timesteps).item(), "An audited time limit", 1, MAX_STEPS)

    visits, ends = _explore(env, params, player, starts, seed)
    # A loop's pay must not depend on whether the time limit falls inside its laps.
    roomy = params.replace(max_timesteps=np.int32(np.asarray(params.max_timesteps) + 5 * MAX_DEPTH))
    found = [
        loop
        for visit in visits
        for loop in confirm(env, roomy, list(search(env, roomy, visit, depth)))
    ]
    standing = distinct([loop for loop in found if loop.actions == (Action.NOOP,)])
    loops = distinct([loop for loop in found if loop.actions != (Action.NOOP,)])
    exploits = _exploit(env, params, [*loops, *standing])
    solver = rows_of(ends, _SOLVING)
    solved = np.asarray(solver.state.goal_reached)
    return Audit(
        loops=tuple(exploits[: len(loops)]),
        standing_still=exploits[-1] if standing else None,
        idling=_mean(rows_of(ends, _IDLE)),
        solving=_mean(rows_of(solver, solved)) if player and solved.any() else None,
        starts=len(visits),
    )


def _mean(ends: Visit) -> Returns:
    return Returns(float(ends.total.mean()), float(ends.discounted.mean()))


def _explore(
    env: FactoriaxEnv, params: EnvParams, player: Player | None, starts: int, seed: int
) -> tuple[list[Visit], Visit]:
    """Return varied states to search from, and how each episode ended."""
    rng = np.random.default_rng(seed)
    guided = (_NOISE < 1) & (np.arange(LANES) >= LAYOUTS)
    advise = jax.jit(jax.vmap(player, (0, None))) if player else None

    def choose(visits: Visit) -> np.ndarray:
        actions = np.argmax(visits.mask * (1 + rng.random(visits.mask.shape)), axis=1)
        if advise is not None:
            advice = np.asarray(advise(rows_of(visits.state, guided), params))
            strays = rng.random(guided.sum()) < _NOISE[guided]
            actions[guided] = np.where(strays, actions[guided], advice)
        actions[_IDLE] = Action.NOOP
        return actions

    situations = Situations(starts)
    first = rows_of(start(env, params, LAYOUTS, seed), np.arange(LANES) % LAYOUTS)
    for visits, running in play(env, params, first, choose):
        situations.add(visits, running)
    return situations.sample(rng), visits


def _exploit(env: FactoriaxEnv, params: EnvParams, loops: Sequence[Loop]) -> list[Exploit]:
    """Return each loop with what it earns when it is repeated until its episode ends."""
    if not loops:
        return []
    first = stacked([loop.start for loop in loops])

    def choose(visits: Visit) -> np.ndarray:
        times = np.asarray(visits.state.timestep - first.state.timestep)
        return np.array([o.actions[t % len(o.actions)] for o, t in zip(loops, times, strict=True)])

    [(ends, _)] = collections.deque(play(env, params, first, choose), maxlen=1)
    return [
        Exploit(loop.actions, loop.pay, loop.start.state, _mean(rows_of(ends, i)))
        for i, loop in enumerate(loops)
    ]
