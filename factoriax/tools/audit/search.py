"""The search for action loops that bring the world back to where it was, and pay.

A loop's *gain* is its pay beyond what standing still pays in the states that it passes through.
The search follows gain, since pay for standing still would make every stroll look like a loop.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from factoriax.common.trees import rows_of, stacked
from factoriax.game.engine.constants import Action, action_family
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState
from factoriax.game.env.single import FactoriaxEnv
from factoriax.tools.audit.play import Visit, step

TOLERANCE = 1e-4  # of a loop's return: far above float32's rounding of a potential's differences
_BEAM = 20
_LAPS = 4
# Loops that differ only in these actions are of one kind.
_POSITIONING = frozenset([*tuple(Action)[: Action.MINE], *action_family("ROTATE_")])


class Loop(NamedTuple):
    start: Visit
    actions: tuple[Action, ...]
    pay: float  # for each step, like the gain
    gain: float


def _worlds(states: EnvState) -> np.ndarray:
    """One row for each state, without its clock, counters and latched bits."""
    players = states.player_positions, states.player_directions, states.player_inventory
    parts = [*jax.tree.leaves(states.tiles), *players]
    return np.hstack([part.reshape(len(part), -1).astype(np.uint16) for part in parts])


def _standing_pay(before: np.ndarray, after: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """What a NOOP paid, where it left the world as it was."""
    return np.where((before == after).all(axis=1), np.maximum(rewards, 0), 0)


def search(env: FactoriaxEnv, params: EnvParams, start: Visit, depth: int) -> Iterator[Loop]:
    """The loops from one state that paid on their first lap, shortest first, by beam search."""
    states = stacked([start.state])
    home = _worlds(states)
    # A reward can pay for an action that does nothing, so the first step tries them all.
    masks = np.ones_like(start.mask)[None]
    paths, pay, gain = np.zeros((1, 0), int), np.zeros(1), np.zeros(1)
    best: dict[int, float] = {}
    for length in range(1, depth + 1):
        parent, actions = np.nonzero(masks)
        after = step(env, params, rows_of(states, parent), actions)
        worlds, waited = _worlds(after.states), actions == Action.NOOP
        standing = _standing_pay(_worlds(states), worlds[waited], after.rewards[waited])
        paths = np.column_stack([paths[parent], actions])
        pay, gain = pay[parent] + after.rewards, (gain - standing)[parent] + after.rewards

        changes = (worlds != home).sum(axis=1)
        paying = (gain > TOLERANCE) | (waited & (pay > TOLERANCE) & (length == 1))
        for i in np.flatnonzero((changes == 0) & ~after.terminated & paying):
            yield Loop(start, tuple(map(Action, paths[i])), pay[i] / length, gain[i] / length)

        away = np.abs(after.states.player_positions - start.state.player_positions).sum(axis=(1, 2))
        dug = (after.states.tiles.ore != start.state.tiles.ore).any(axis=1)  # ore never grows back
        can_return = (changes > 0) & ~after.terminated & ~dug & (away <= depth - length)
        kept = _beam(
            _improved(np.flatnonzero(can_return), worlds, gain, best), gain, changes + away
        )
        if not len(kept):
            return
        found = after.states, after.masks, paths, pay, gain
        states, masks, paths, pay, gain = rows_of(found, kept)


def _improved(
    among: np.ndarray, worlds: np.ndarray, gain: np.ndarray, best: dict[int, float]
) -> np.ndarray:
    """The rows that reach a world with more gain than any path has; `best` remembers them."""
    kept = []
    for row in among[np.argsort(-gain[among], kind="stable")]:
        world = hash(worlds[row].tobytes())
        if gain[row] > best.get(world, -np.inf) + TOLERANCE:
            best[world] = gain[row]
            kept.append(row)
    return np.array(kept, int)


def _beam(among: np.ndarray, gain: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """Half for the paths that have gained most, the rest for those nearest to closing."""
    richest = among[np.lexsort((distance[among], -gain[among].round(4)))]
    rest = richest[_BEAM // 2 :]
    nearest = rest[np.argsort(distance[rest], kind="stable")]
    return np.concatenate([richest[: _BEAM // 2], nearest[: _BEAM // 2]])


def confirm(env: FactoriaxEnv, params: EnvParams, loops: Sequence[Loop]) -> list[Loop]:
    """The loops that keep paying when repeated, each with the pay of its worst later lap."""
    if not loops:
        return []
    states = stacked([loop.start.state for loop in loops])
    home, lengths = _worlds(states), np.array([len(loop.actions) for loop in loops])
    sound = np.ones(len(loops), bool)
    laps = np.zeros((2, len(loops), _LAPS + 1))  # pay and gain; the last column is overrun
    for time in range(_LAPS * lengths.max()):
        actions = np.array([loop.actions[time % len(loop.actions)] for loop in loops])
        waited, after = (step(env, params, states, a) for a in (0 * actions, actions))
        standing = _standing_pay(_worlds(states), _worlds(waited.states), waited.rewards)
        lap = np.minimum(time // lengths, _LAPS)
        laps[:, np.arange(len(loops)), lap] += after.rewards, after.rewards - standing
        states = after.states
        astray = ((time + 1) % lengths == 0) & (_worlds(states) != home).any(axis=1)
        sound &= (lap == _LAPS) | ~(astray | after.terminated)
    pay, gain = laps[:, :, 1:_LAPS].min(axis=2)
    return [
        loop._replace(pay=float(pay[i] / lengths[i]), gain=float(gain[i] / lengths[i]))
        for i, loop in enumerate(loops)
        if sound[i] and (pay if loop.actions == (Action.NOOP,) else gain)[i] > TOLERANCE
    ]


def distinct(loops: Sequence[Loop]) -> list[Loop]:
    """The shortest loop of each kind, less those that add actions to another and gain no more."""
    kinds: dict[frozenset[Action], Loop] = {}
    for loop in sorted(loops, key=_rank):
        kind = frozenset(loop.actions) - _POSITIONING or frozenset(loop.actions)
        padded = any(
            known <= kind and loop.gain <= kinds[known].gain + TOLERANCE for known in kinds
        )
        if kind not in kinds and not padded:
            kinds[kind] = loop
    return sorted(kinds.values(), key=lambda loop: -loop.pay)


def _rank(loop: Loop) -> tuple[int, float, float, int]:
    early = int(loop.start.state.timestep)
    return len(loop.actions), -round(loop.gain, 4), -round(loop.pay, 4), early
