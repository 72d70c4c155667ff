"""Giving a state the memory that its level's goals need, and reading it."""

import dataclasses

import jax.numpy as jnp
from jax import Array

from factoriax.errors import InputError
from factoriax.game.engine.constants import NUM_ITEMS, ItemType
from factoriax.game.engine.state import EnvState, Memory
from factoriax.game.levels.rates import new_trial

_MISSING = "This state lacks the memory that the level's goals need. Start from the level's reset."


@dataclasses.dataclass(frozen=True)
class Needs:
    """What goals need beyond `produced`, which every memory has."""

    marks: int = 0
    rated: tuple[ItemType, ...] = ()
    ticks: int = 0  # of the longest rate

    def given_to(self, start: EnvState) -> EnvState:
        memory = Memory(
            produced=jnp.zeros(NUM_ITEMS, jnp.int32),
            marks=jnp.zeros(self.marks, jnp.int32) if self.marks else None,
            trial=new_trial(start.tiles, self.rated, self.ticks) if self.rated else None,
        )
        return start.replace(memory=memory)


def memory_of(state: EnvState) -> Memory:
    if state.memory is None:
        raise InputError(_MISSING)
    return state.memory


def marks_of(state: EnvState) -> Array:
    if (marks := memory_of(state).marks) is None:
        raise InputError(_MISSING)
    return jnp.asarray(marks)


def with_mark(state: EnvState, index: int, value: Array) -> EnvState:
    marks = marks_of(state)
    marks = jnp.where(jnp.arange(len(marks)) == index, value.astype(jnp.int32), marks)
    return state.replace(memory=memory_of(state).replace(marks=marks))
