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
"""A JAX function from one episode's state to a `bool[]`."""


@dataclasses.dataclass(frozen=True)
class Achievement:
    """A named condition, which stays unlocked for the rest of an episode once it has held.

    Attributes:
        id: Its key in the metrics, which no other achievement of the level may have.
        condition: A JAX function from one episode's state to whether it holds now.
        name: What a person is shown, which is the id unless it is given.
        hint: How to get it, for a person who plays.
        weight: What unlocking it adds to the score of a level that counts achievements.
    """

    id: str
    condition: Condition
    name: str = ""
    hint: str = ""
    weight: float = 1.0

    def __post_init__(self) -> None:
        if not self.name:
            object.__setattr__(self, "name", self.id)


def validate(achievements: Sequence[Achievement]) -> None:
    """Check that these can be the achievements of one level.

    Args:
        achievements: A level's achievements, in the order of their bits.

    Raises:
        InputError: If there are none or more than 64, or two have the same id.
    """
    ids = [achievement.id for achievement in achievements]
    if not 1 <= len(ids) <= MAX_ACHIEVEMENTS:
        raise InputError(f"A set needs 1 to {MAX_ACHIEVEMENTS} achievements, not {len(ids)}.")
    if repeated := sorted({name for name in ids if ids.count(name) > 1}):
        raise InputError(f"Duplicate achievement id: {', '.join(repeated)}.")


def achievement_fn(achievements: Sequence[Achievement]) -> Callable[[EnvState], Array]:
    """Return a function that tests all of a level's conditions at once.

    Args:
        achievements: A level's achievements, in the order of their bits.

    Returns:
        A JAX function from one episode's state to `bool[64]`: which conditions hold now, padded
        with false. It does not remember those that held earlier.

    Raises:
        InputError: If there are none or more than 64, or two have the same id.
    """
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
    """Return the achievements' weights, to multiply with `state.achievements_unlocked`.

    Args:
        achievements: A level's achievements, in the order of their bits.

    Returns:
        `float32[64]`, padded with 0.

    Raises:
        InputError: If there are none or more than 64, or two have the same id.
    """
    return jnp.asarray(host_weights(achievements))


def host_weights(achievements: Sequence[Achievement]) -> np.ndarray:
    """Return `achievement_weights` as a NumPy array, without starting JAX.

    Making an environment uses this one, since a process that has started JAX cannot fork.

    Args:
        achievements: A level's achievements, in the order of their bits.

    Returns:
        `float32[64]`, padded with 0.

    Raises:
        InputError: If there are none or more than 64, or two have the same id.
    """
    validate(achievements)
    padding = [0.0] * (MAX_ACHIEVEMENTS - len(achievements))
    return np.array([achievement.weight for achievement in achievements] + padding, np.float32)


def index_of(achievements: Sequence[Achievement], achievement_id: str) -> int:
    """Return the index of an achievement in `state.achievements_unlocked`.

    Args:
        achievements: A level's achievements, in the order of their bits.
        achievement_id: The `id` of one of them.

    Returns:
        Its place among them.

    Raises:
        UnknownNameError: If none has that id. It is also a `KeyError`.
    """
    ids = [achievement.id for achievement in achievements]
    if achievement_id not in ids:
        raise UnknownNameError.among("achievement", achievement_id, ids)
    return ids.index(achievement_id)


def max_score(achievements: Sequence[Achievement]) -> float:
    """Return the score of an episode that unlocks every achievement.

    Args:
        achievements: A level's achievements, in the order of their bits.

    Returns:
        The sum of their weights.
    """
    return float(sum(achievement.weight for achievement in achievements))


def count_machines(state: EnvState, machine_type: int) -> Array:
    """Count the machines of one kind that stand on the map.

    Args:
        state: One episode's state.
        machine_type: A `Machine`.

    Returns:
        `int32[]`, which leaves out those that players carry.
    """
    return state.machine_counts[machine_type]


def total_machines(state: EnvState) -> Array:
    """Count the machines of every kind that stand on the map.

    Args:
        state: One episode's state.

    Returns:
        `int32[]`, which includes those that the level began with.
    """
    return state.machine_counts.sum()


def has_machines(state: EnvState, machine: int, count: int = 1) -> Array:
    """Return whether at least so many machines of one kind stand on the map.

    Args:
        state: One episode's state.
        machine: A `Machine`.
        count: The fewest that will do.

    Returns:
        `bool[]`.
    """
    return count_machines(state, machine) >= count


def count_total_items(state: EnvState, item_type: int) -> Array:
    """Count how many of an item all the players carry together.

    Args:
        state: One episode's state.
        item_type: An `ItemType`.

    Returns:
        `int32[]`, which leaves out what lies in machines.
    """
    return state.player_inventory[:, item_type].sum()


def holds_item(state: EnvState, item: int, count: int = 1) -> Array:
    """Return whether the players together carry at least so many of an item.

    Args:
        state: One episode's state.
        item: An `ItemType`.
        count: The fewest that will do.

    Returns:
        `bool[]`.
    """
    return count_total_items(state, item) >= count


def mined_at_least(state: EnvState, item: int, count: int) -> Array:
    """Return whether players and miners have dug at least so much of one ore in the episode.

    Args:
        state: One episode's state.
        item: The ore's `ItemType`, and not its `BlockType`.
        count: The least that will do.

    Returns:
        `bool[]`, which stays true when the ore is used up.
    """
    return state.items_mined[item] >= count


def total_ore_mined(state: EnvState) -> Array:
    """Count the coal, iron ore and copper ore that players and miners have dug in the episode.

    Args:
        state: One episode's state.

    Returns:
        `int32[]`, which leaves out tin, silicon and limestone.
    """
    return state.items_mined[ItemType.COAL : ItemType.COPPER_ORE + 1].sum()


def any_buffer_nonempty(state: EnvState, machine: int) -> Array:
    """Return whether any machine of one kind holds an item in its buffer.

    Args:
        state: One episode's state.
        machine: A `Machine`, such as a miner, a belt or a pallet. The inputs and the product of a
            furnace or an assembler are not in its buffer.

    Returns:
        `bool[]`.
    """
    return any_machine(state, machine, lambda tiles: tiles.buffer.filled)


def any_assembler_has_output(state: EnvState) -> Array:
    """Return whether a finished product waits in any assembler. Furnaces do not count.

    Args:
        state: One episode's state.

    Returns:
        `bool[]`.
    """
    return any_machine(state, Machine.ASSEMBLER, lambda tiles: tiles.out.filled)
