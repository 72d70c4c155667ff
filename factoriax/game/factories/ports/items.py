"""The items by how far they are from ore. Each group is a set: a word with a bit for each item."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.game.engine.constants import ORES, ItemType
from factoriax.game.factories.links import item_set, parts_by_item
from factoriax.game.factories.pieces import ores_of

RAW = item_set(*ORES)
SMELTED = item_set(ItemType.IRON_PLATE, ItemType.COPPER_PLATE, ItemType.TIN_PLATE, ItemType.WAFER)
ASSEMBLED = item_set(ItemType.FRAME, ItemType.CIRCUIT, ItemType.WIRE)  # of two smelted ones
ADVANCED = -1 << ItemType.MOTOR  # every later item, in a word of any width


def has_beyond(items: Array, group: int) -> Array:
    """Return whether a set has an item that comes after all of a group, in the items' order."""
    return items > (1 << group.bit_length()) - 1


def parts_of_any(items: Array) -> Array:
    """Return the set of these items and of all that goes into them."""
    parts = parts_by_item(items.dtype)
    holds = items >> np.arange(len(parts), dtype=items.dtype) & 1 > 0
    return jnp.bitwise_or.reduce(jnp.where(holds, parts, 0))


@functools.cache
def ores_by_item(word: Any) -> np.ndarray:
    """Return `[items, R]`: the ores that each item is made of, each as a set of one.

    The first is the fuel, and the others follow. A place that an item does not use holds 0.
    """
    made = np.flatnonzero(parts_by_item(word)).tolist()
    ores = {item: dict.fromkeys(ores_of(item)) for item in made}
    table = np.zeros((np.iinfo(word).bits, max(map(len, ores.values()))), word)
    for item, its_ores in ores.items():
        fuel = 0 if item in ORES else item_set(ItemType.COAL)
        others = [item_set(ore) for ore in its_ores if ore != ItemType.COAL or ore == item]
        table[item, : 1 + len(others)] = fuel, *others
    return table
