"""Skipping work that no episode of a batch needs.

Under `vmap`, a `cond` or a loop on a per-episode flag runs for every episode on every step.
Asking whether *any* episode needs the work keeps the branch real.
"""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

T = TypeVar("T")


@jax.custom_batching.custom_vmap
def anywhere(flags: Array) -> Array:
    """Whether any flag is set, in this episode or in another one of any enclosing `vmap`."""
    return jnp.any(flags)


@anywhere.def_vmap
def _anywhere_in_batch(_size: int, _batched: list[bool], flags: Array) -> tuple[Array, bool]:
    return anywhere(flags), False


def when(needed: Array, work: Callable[[T], T], value: T) -> T:
    """`work(value)` if needed. Unlike a `cond`, a loop of at most one turn copies no array."""

    def once(carry: tuple[Array, T]) -> tuple[Array, T]:
        # The barrier stops XLA from moving work out of the loop, where it would always run.
        flag, value = lax.optimization_barrier(carry)
        return ~flag, work(value)

    return lax.while_loop(lambda carry: carry[0], once, (needed, value))[1]


def choose(flags: Array, new: T, old: T) -> T:
    """For each episode of two batches, `new` where its flag is set and `old` elsewhere."""
    chosen: T = jax.tree.map(
        lambda a, b: jnp.where(flags.reshape(-1, *[1] * (a.ndim - 1)), a, b), new, old
    )
    return chosen


def for_flagged(flags: Array, work: Callable[[Array, T], T], value: T) -> T:
    """Runs `work(indices, value)` over the set flags in small groups, at a cost that follows
    their number. The last group is padded with `len(flags)`, so scatter with `mode="drop"`.
    """
    size = len(flags)
    group = max(1, size // 32)
    total = flags.sum()

    def visit(value: T) -> T:
        places = jnp.where(flags, jnp.cumsum(flags) - 1, size + group)
        queue = jnp.full(size + group, size).at[places].set(jnp.arange(size), mode="drop")

        def one_group(carry: tuple[Array, T]) -> tuple[Array, T]:
            seen, value = carry
            return seen + group, work(lax.dynamic_slice(queue, [seen], [group]), value)

        start = (jnp.int32(0), value)
        return lax.while_loop(lambda carry: anywhere(carry[0] < total), one_group, start)[1]

    return when(anywhere(flags), visit, value)
