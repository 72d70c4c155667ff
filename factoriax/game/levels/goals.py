"""Short ways to write the common achievements, each with its hint.

Levels are made of named functions and partials, never of closures, so that they pickle.
"""

import functools
from collections.abc import Callable

from jax import Array

from factoriax.game.engine.achievements import (
    Achievement,
    Condition,
    has_machines,
    holds_item,
    mined_at_least,
)
from factoriax.game.engine.constants import ItemType, Machine
from factoriax.game.engine.names import words
from factoriax.game.engine.state import EnvState


def _at_least(quantity: Callable[[EnvState], Array], count: int, state: EnvState) -> Array:
    return quantity(state) >= count


def at_least(quantity: Callable[[EnvState], Array], count: int) -> Condition:
    return functools.partial(_at_least, quantity, count)


def reaching(
    name: str, quantity: Callable[[EnvState], Array], count: int, hint: str, weight: float = 1.0
) -> Achievement:
    return Achievement(name, at_least(quantity, count), hint=hint, weight=weight)


def holding(name: str, item: ItemType, count: int = 1, weight: float = 1.0) -> Achievement:
    hint = f"Hold {count} x {words(item)}."
    held = functools.partial(holds_item, item=item, count=count)
    return Achievement(name, held, hint=hint, weight=weight)


def mining(name: str, item: ItemType, count: int = 1, weight: float = 1.0) -> Achievement:
    hint = f"Mine {count} x {words(item)}."
    mined = functools.partial(mined_at_least, item=item, count=count)
    return Achievement(name, mined, hint=hint, weight=weight)


def placing(name: str, machine: Machine, count: int = 1, weight: float = 1.0) -> Achievement:
    hint = f"Have {count} x {words(machine)} on the map."
    placed = functools.partial(has_machines, machine=machine, count=count)
    return Achievement(name, placed, hint=hint, weight=weight)
