"""Indexing and joining batches that are trees of arrays."""

from collections.abc import Sequence
from typing import Any, TypeVar

import jax
import numpy as np

T = TypeVar("T")


def rows_of(batch: T, index: Any) -> T:
    """Return the tree with `array[index]` in place of each of its arrays."""
    return jax.tree.map(lambda array: array[index], batch)


def joined(batches: Sequence[T]) -> T:
    """Return the batches end to end as one batch, in NumPy."""
    whole: T = jax.tree.map(lambda *parts: np.concatenate(parts), *batches)
    return whole


def stacked(items: Sequence[T]) -> T:
    """Return a batch in NumPy that has one row for each of the trees."""
    return jax.tree.map(lambda *arrays: np.stack(arrays), *items)
