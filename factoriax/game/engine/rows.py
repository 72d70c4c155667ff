"""Replacing some episodes of a batch. The kernel touches no other episode, in one call."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.game.engine.kernel import entries
from factoriax.game.engine.platforms import kernel_or_twin

T = TypeVar("T")
Arrays = list[Array]
_Replace = Callable[[Arrays, Array, Arrays], Arrays]

_PLAIN_TYPES = {"bool", "bfloat16", "float16", "float32", "float64"}
_PLAIN_TYPES |= {f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)}


def take_rows(rows: Array, bank: T, batch: T) -> T:
    """Return the batch with each episode replaced by its row of the bank. A row of -1 keeps it."""

    def by_twin(arrays: Arrays, rows: Array, banks: Arrays) -> Arrays:
        return choose(rows >= 0, [one.at[rows].get(mode="clip") for one in banks], arrays)

    return _replaced(_taken, by_twin, batch, rows, bank)


def put_rows(indices: Array, rows: T, batch: T) -> T:
    """Return the batch with these episodes set to the rows. It drops an index past its end."""

    def put(array: Array, indices: Array, rows: Array) -> Array:
        return array.at[indices].set(rows, mode="drop", wrap_negative_indices=False)

    def by_kernel(arrays: Arrays, indices: Array, rows: Arrays) -> Arrays:
        none = jnp.full(len(arrays[0]), -1, jnp.int32)
        return _taken(arrays, put(none, indices, jnp.arange(len(indices), dtype=jnp.int32)), rows)

    def by_twin(arrays: Arrays, indices: Array, rows: Arrays) -> Arrays:
        return [put(array, indices, own) for array, own in zip(arrays, rows, strict=True)]

    return _replaced(by_kernel, by_twin, batch, indices, rows)


def copy_flagged(flags: Array, new: T, old: T) -> T:
    """Return `choose(flags, new, old)`, for large episodes of which few are flagged."""

    def by_kernel(arrays: Arrays, flags: Array, banks: Arrays) -> Arrays:
        return jax.vmap(entries.take_rows)(arrays, flags.astype(jnp.int32) - 1, banks)

    return _replaced(by_kernel, lambda old, flags, new: choose(flags, new, old), old, flags, new)


def choose(flags: Array, new: T, old: T) -> T:
    """Return, for each episode of two batches, `new` where its flag is set and `old` elsewhere.

    Args:
        flags: `bool[B]`.
        new: A tree whose arrays are each `[B, ...]`, such as freshly started states.
        old: A tree of the same structure and shapes.

    Returns:
        A tree like those two.
    """
    chosen: T = jax.tree.map(
        lambda a, b: jnp.where(flags.reshape(-1, *[1] * (a.ndim - 1)), a, b), new, old
    )
    return chosen


def _taken(arrays: Arrays, rows: Array, banks: Arrays) -> Arrays:
    return jax.vmap(entries.take_rows, (0, 0, None))(arrays, rows.astype(jnp.int32), banks)


def _replaced(kernel: _Replace, twin: _Replace, batch: T, which: Array, others: Any) -> T:
    """The kernel copies plain numbers. The twin is left with the rest, such as keys."""
    (leaves, structure), sources = jax.tree.flatten(batch), jax.tree.leaves(others)
    is_plain = [
        old.size > 0 and old.dtype.name in _PLAIN_TYPES and old.dtype == new.dtype
        for old, new in zip(leaves, sources, strict=True)
    ]
    for replace, wanted in ((partial(kernel_or_twin, kernel, twin), True), (twin, False)):
        if chosen := [index for index, plain in enumerate(is_plain) if plain == wanted]:
            found = replace([leaves[i] for i in chosen], which, [sources[i] for i in chosen])
            for index, leaf in zip(chosen, found, strict=True):
                leaves[index] = leaf
    replaced: T = jax.tree.unflatten(structure, leaves)
    return replaced
