"""Short ways to write the common achievements, each with its hint."""

from collections.abc import Callable

from jax import Array

from factoriax.engine.achievements import Achievement, has_machines, holds_item, mined_at_least
from factoriax.engine.constants import ItemType, Machine
from factoriax.engine.state import EnvState


def words(thing: ItemType | Machine) -> str:
    return thing.name.lower().replace("_", " ")


def reaching(
    name: str, quantity: Callable[[EnvState], Array], count: int, hint: str, weight: float = 1.0
) -> Achievement:
    return Achievement(name, lambda state: quantity(state) >= count, hint=hint, weight=weight)


def holding(name: str, item: ItemType, count: int = 1, weight: float = 1.0) -> Achievement:
    hint = f"Hold {count} x {words(item)}."
    return Achievement(name, lambda s: holds_item(s, item, count), hint=hint, weight=weight)


def mining(name: str, item: ItemType, count: int = 1, weight: float = 1.0) -> Achievement:
    hint = f"Mine {count} x {words(item)}."
    return Achievement(name, lambda s: mined_at_least(s, item, count), hint=hint, weight=weight)


def placing(name: str, machine: Machine, count: int = 1, weight: float = 1.0) -> Achievement:
    hint = f"Have {count} x {words(machine)} on the map."
    return Achievement(name, lambda s: has_machines(s, machine, count), hint=hint, weight=weight)
