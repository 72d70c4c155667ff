"""Achievements: named conditions on the state, which the environment latches."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.errors import InputError, UnknownNameError
from factoriax.game.engine.constants import MAX_ACHIEVEMENTS, ItemType, Machine
from factoriax.game.engine.queries import any_machine
from factoriax.game.engine.state import EnvState

Condition = Callable[[EnvState], Array]


@dataclasses.dataclass(frozen=True)
class Achievement:
    """One bit. The id is its metric key, and the hint is for a person playing."""

    id: str
    condition: Condition
    name: str = ""
    hint: str = ""
    weight: float = 1.0

    def __post_init__(self) -> None:
        if not self.name:
            object.__setattr__(self, "name", self.id)


def validate(achievements: Sequence[Achievement]) -> None:
    ids = [achievement.id for achievement in achievements]
    if not 1 <= len(ids) <= MAX_ACHIEVEMENTS:
        raise InputError(f"A set needs 1 to {MAX_ACHIEVEMENTS} achievements, not {len(ids)}.")
    if repeated := sorted({name for name in ids if ids.count(name) > 1}):
        raise InputError(f"Duplicate achievement id: {', '.join(repeated)}.")


def achievement_fn(achievements: Sequence[Achievement]) -> Callable[[EnvState], Array]:
    """`state -> bool[64]`: which conditions hold now, padded with false."""
    validate(achievements)
    return functools.partial(_holding, [achievement.condition for achievement in achievements])


def _holding(conditions: Sequence[Condition], state: EnvState) -> Array:
    # Bits gathered in two words and then spread: stacking 64 columns is far slower on a CPU.
    words = [jnp.uint32(0), jnp.uint32(0)]
    for bit, condition in enumerate(conditions):
        holds = jnp.asarray(condition(state), bool).reshape(())
        words[bit // 32] |= holds.astype(jnp.uint32) << bit % 32
    bits = np.arange(MAX_ACHIEVEMENTS, dtype=np.uint32)
    return (jnp.where(bits < 32, words[0], words[1]) >> bits % 32 & 1) > 0


def achievement_weights(achievements: Sequence[Achievement]) -> Array:
    """`float32[64]`, padded with 0."""
    return jnp.asarray(host_weights(achievements))


def host_weights(achievements: Sequence[Achievement]) -> np.ndarray:
    """The same from NumPy. Making an environment must not start JAX, or no process could fork."""
    validate(achievements)
    padding = [0.0] * (MAX_ACHIEVEMENTS - len(achievements))
    return np.array([achievement.weight for achievement in achievements] + padding, np.float32)


def index_of(achievements: Sequence[Achievement], achievement_id: str) -> int:
    """The position of an achievement's bit, or `KeyError`."""
    ids = [achievement.id for achievement in achievements]
    if achievement_id not in ids:
        raise UnknownNameError.among("achievement", achievement_id, ids)
    return ids.index(achievement_id)


def max_score(achievements: Sequence[Achievement]) -> float:
    return float(sum(achievement.weight for achievement in achievements))


def count_machines(state: EnvState, machine_type: int) -> Array:
    return state.machine_counts[machine_type]


def total_machines(state: EnvState) -> Array:
    return state.machine_counts.sum()


def has_machines(state: EnvState, machine: int, count: int = 1) -> Array:
    return count_machines(state, machine) >= count


def count_total_items(state: EnvState, item_type: int) -> Array:
    """How many of an item all the players hold."""
    return state.player_inventory[:, item_type].sum()


def holds_item(state: EnvState, item: int, count: int = 1) -> Array:
    return count_total_items(state, item) >= count


def mined_at_least(state: EnvState, item: int, count: int) -> Array:
    return state.items_mined[item] >= count


def total_ore_mined(state: EnvState) -> Array:
    """Coal, iron ore and copper ore only."""
    return state.items_mined[ItemType.COAL : ItemType.COPPER_ORE + 1].sum()


def any_buffer_nonempty(state: EnvState, machine: int) -> Array:
    return any_machine(state, machine, lambda tiles: tiles.buffer.filled)


def any_assembler_has_output(state: EnvState) -> Array:
    return any_machine(state, Machine.ASSEMBLER, lambda tiles: tiles.out.filled)
