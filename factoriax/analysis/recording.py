"""One episode, kept as its start and its actions, from which every state follows exactly."""

import dataclasses
import functools
import warnings
from collections.abc import Callable, Sequence
from operator import itemgetter
from os import PathLike
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from factoriax.analysis import recording_file
from factoriax.compiling import quick_jit
from factoriax.engine import MAX_ACHIEVEMENTS, EnvParams, EnvState, tick
from factoriax.engine.achievements import Achievement, validate
from factoriax.engine.constants import NUM_ACTIONS
from factoriax.env.base import Outcome
from factoriax.env.single import FactoriaxEnv
from factoriax.env.skills import MAX_TICKS, SkillEnv
from factoriax.errors import InputError
from factoriax.levels.rates import measure_rates

T = TypeVar("T")

_CHUNK = 100  # steps played by one call, so that one compile serves episodes of any length
_MAX_HELD_BYTES = 2**27  # of states, unless more are asked for


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Recording:
    """Step 0 is the start, and step `t` follows `actions[t - 1]`. All arrays are NumPy's."""

    level: str
    params: EnvParams
    start: EnvState
    actions: np.ndarray  # uint8[T], or for a team [T, players]
    rewards: np.ndarray  # float32[T]
    scores: np.ndarray  # float32[T], after each action
    unlock_steps: dict[str, int | None]  # by achievement id, in the order of the bits
    goal_step: int | None
    marks: np.ndarray | None = None  # int32[T, N], after each action, if the level keeps any
    # The states that `from_actions` passed through, which spare `states` a second compile.
    _kept: EnvState | None = dataclasses.field(default=None, init=False, repr=False)

    @classmethod
    def from_actions(
        cls, env: FactoriaxEnv, params: EnvParams, start: EnvState, actions: ArrayLike | list[int]
    ) -> "Recording":
        """Plays the actions from `start`. Any that come after the episode's end are dropped."""
        taken = np.asarray(actions)
        if isinstance(env, SkillEnv):
            taken = _ticks_of(env, params, start, taken)
            env = env.inner
        env = getattr(env, "seat", env)
        fits = taken.ndim == 1 or (env.players > 1 and taken.shape[1:] == (env.players,))
        if not fits or (taken.size and taken.dtype.kind not in "iu"):
            raise InputError(
                "A recording takes one episode's actions: a list of whole numbers, or of a row of "
                "them for a team."
            )
        taken = np.where((taken >= 0) & (taken < NUM_ACTIONS), taken, 0).astype(np.uint8)
        start = jax.device_get(start)
        keep = len(taken) <= _states_that_fit(start)
        played, marks, (rewards, _, _, info) = _play(env, params, start, taken, keep)
        unlocked = np.vstack([start.achievements_unlocked, info["achievements"]])
        recording = cls(
            level=env.level.name,
            params=jax.device_get(params),
            start=start,
            actions=taken[: len(rewards)],
            rewards=np.asarray(rewards),
            scores=info["score"],
            unlock_steps={id_: _first(unlocked[:, i]) for i, id_ in enumerate(env.achievement_ids)},
            goal_step=_first(np.append(start.goal_reached, info["success"])),
            marks=marks,
        )
        if keep:
            kept = jax.tree.map(lambda one, rest: np.concatenate([one[None], rest]), start, played)
            object.__setattr__(recording, "_kept", kept)
        return recording

    def __len__(self) -> int:
        return len(self.actions)

    def save(self, path: str | PathLike[str]) -> None:
        recording_file.write(path, vars(self))

    @classmethod
    def load(
        cls, path: str | PathLike[str], achievements: Sequence[Achievement] | None = None
    ) -> "Recording":
        """The recording in a file, read `under` a set of achievements if one is given."""
        recording = cls(**recording_file.read(path))
        return recording if achievements is None else recording.under(achievements)

    def under(self, achievements: Sequence[Achievement]) -> "Recording":
        """The same episode with this set's ids, in its order.

        An id that is new is worked out by replay. One that the set lacks is dropped with a warning.
        """
        if achievements:
            validate(achievements)
        ids = [achievement.id for achievement in achievements]
        if removed := [id_ for id_ in self.unlock_steps if id_ not in ids]:
            message = f"The recording has achievements that this set lacks: {', '.join(removed)}."
            warnings.warn(message, stacklevel=2)
        steps = dict(self.unlock_steps)
        if added := [a for a in achievements if a.id not in steps]:
            held = self.measure(lambda _, state: {a.id: a.condition(state) for a in added})
            steps |= {id_: _first(np.append(False, flags)) for id_, flags in held.items()}
        return dataclasses.replace(self, unlock_steps={id_: steps[id_] for id_ in ids})

    def states(self, steps: Sequence[int] | np.ndarray | None = None) -> EnvState:
        """The states at these rising steps, or at all `T + 1`, stacked along a first axis."""
        stops = np.asarray(range(len(self) + 1) if steps is None else steps, np.int32)
        if (np.diff(stops, prepend=0, append=len(self)) < 0).any():
            raise InputError(f"The steps must rise, from 0 to at most {len(self)}.")
        states: EnvState
        if self._kept is None:
            actions = _padded(self.actions, 1)  # an empty array cannot be indexed
            states = jax.device_get(_replay(self.start, actions, stops, self.params))
        else:
            states = jax.tree.map(lambda leaf: leaf[stops], self._kept)
        if self.marks is not None and states.memory is not None:  # a replay knows no level
            marks = np.vstack([np.asarray(_marks_in(self.start)), self.marks])[stops]
            states = states.replace(memory=states.memory.replace(marks=marks))
        reached = stops[:, None] >= self._latch_steps()
        return states.replace(achievements_unlocked=reached[:, 1:], goal_reached=reached[:, 0])

    def measure(self, quantity: Callable[[EnvState, EnvState], T]) -> T:
        """A jittable `quantity(prev_state, new_state)` at each of the `T` actions, stacked."""

        @jax.jit
        def over(states: EnvState) -> T:
            prev, new = (jax.tree.map(itemgetter(part), states) for part in np.s_[:-1, 1:])
            return jax.vmap(quantity)(prev, new)

        page = _states_that_fit(self.start)
        firsts = range(0, max(len(self), 1), page)
        parts = [over(self.states(range(at, min(at + page, len(self)) + 1))) for at in firsts]
        return jax.tree.map(lambda *values: np.concatenate(values), *parts)

    def _latch_steps(self) -> np.ndarray:
        """When the goal's flag is set, then each of the 64 bits. Past the end stands for never."""
        steps = [self.goal_step, *self.unlock_steps.values()]
        steps += [None] * (1 + MAX_ACHIEVEMENTS - len(steps))
        return np.array([len(self) + 1 if step is None else step for step in steps])


def _states_that_fit(state: EnvState) -> int:
    return _MAX_HELD_BYTES // sum(leaf.nbytes for leaf in jax.tree.leaves(state))


def _marks_in(state: EnvState) -> Array | None:
    return None if state.memory is None else state.memory.marks


def _padded(actions: np.ndarray, steps: int) -> np.ndarray:
    return np.concatenate([actions, np.zeros((steps, *actions.shape[1:]), actions.dtype)])


def _first(flags: np.ndarray) -> int | None:
    return int(flags.argmax()) if flags.any() else None


def _ticks_of(env: SkillEnv, params: EnvParams, start: EnvState, skills: np.ndarray) -> np.ndarray:
    """The game's actions that these skills come to. What is no list of skills stays as it is."""
    if skills.ndim != 1 or skills.dtype.kind not in "iu":
        return skills
    info = _play(env, params, start, skills.astype(np.int32), keep=False)[2].info
    return np.asarray(info["actions"][np.arange(MAX_TICKS) < info["ticks"][:, None]])


def _play(
    env: FactoriaxEnv, params: EnvParams, state: EnvState, actions: np.ndarray, keep: bool
) -> tuple[EnvState | None, np.ndarray | None, Outcome]:
    """Each step's state if asked, its marks and its outcome, until the actions or episode end."""
    chunks, length = [], len(actions)
    padded = _padded(actions, -length % _CHUNK if length else _CHUNK)
    for index, chunk in enumerate(padded.reshape(-1, _CHUNK, *actions.shape[1:])):
        state, (states, outcomes) = jax.device_get(_play_chunk(env, params, state, chunk))
        chunks.append((states if keep else None, _marks_in(states), outcomes))
        if (end := _first(outcomes.terminated | outcomes.truncated)) is not None:
            length = min(length, index * _CHUNK + end + 1)
            break
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:length], *chunks)


@functools.partial(quick_jit, static_argnums=0)
def _play_chunk(env: FactoriaxEnv, params: EnvParams, start: EnvState, actions: Array) -> Any:
    def one_step(state: EnvState, action: Array) -> tuple[EnvState, tuple[EnvState, Outcome]]:
        state, outcome = env.advance(jax.random.key(0), state, action, params)  # draws nothing
        return state, (state, outcome)

    return lax.scan(one_step, start, actions)


@jax.jit
def _replay(start: EnvState, actions: Array, stops: Array, params: EnvParams) -> EnvState:
    def one_step(step: Array, state: EnvState) -> EnvState:
        return measure_rates(state, tick(state, actions[step], params), params)

    def on_to(carry: tuple[Array, EnvState], stop: Array) -> tuple[Any, EnvState]:
        step, state = carry
        state = lax.fori_loop(step, stop, one_step, state)
        return (stop, state), state

    return lax.scan(on_to, (jnp.int32(0), start), stops)[1]
