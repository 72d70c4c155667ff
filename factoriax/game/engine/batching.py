"""Skipping work that no episode of a batch needs, on a CPU.

Under `vmap`, a `cond` or a loop on a per-episode flag runs for every episode on every step.
Asking whether *any* episode needs the work keeps the branch real. A GPU would wait for the host
at each branch, so there the work is always done.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from factoriax.game.engine.platforms import by_platform
from factoriax.game.engine.rows import choose, put_rows
from factoriax.game.engine.slots import folded

T = TypeVar("T")
R = TypeVar("R")

_CACHE_BYTES = 2**19  # of a block's states; its work takes a few times as much
_FEW = 16  # episodes that `of_flagged` runs at once
_LEAST_BLOCK = 8
_FEWEST_BLOCKS = 32  # a smaller batch fits the outer cache, and copying blocks would only cost


@jax.custom_batching.custom_vmap
def anywhere(flags: Array) -> Array:
    """Return whether any flag is set, in this episode or in any other that is mapped with it.

    Under `jax.vmap`, a branch on one episode's flag runs for every episode on every step. This
    result is the same for the whole batch, so a branch on it stays a real one. See `when`.

    Args:
        flags: One episode's bools, of any shape.

    Returns:
        `bool[]`, over the flags and every enclosing `vmap`. It does not look across devices.
    """
    return jnp.any(flags)


@anywhere.def_vmap
def _anywhere_in_batch(_size: int, _batched: list[bool], flags: Array) -> tuple[Array, bool]:
    return anywhere(flags), False


@jax.custom_batching.custom_vmap
def bits_anywhere(words: Array) -> Array:
    """The bitwise or of the words of this episode, and of the others of any enclosing `vmap`."""
    return lax.reduce_or(folded(jnp.bitwise_or, words, axis=0), range(words.ndim))


@bits_anywhere.def_vmap
def _bits_in_batch(_size: int, _batched: list[bool], words: Array) -> tuple[Array, bool]:
    return bits_anywhere(words), False


def when(needed: Array, work: Callable[[T], T], value: T) -> T:
    """Return `work(value)`, which a CPU skips unless it is needed.

    Use `when(anywhere(flag), work, value)` in a step in place of `lax.cond`, for costly work that
    few steps need. A GPU would wait for the host at a branch, so there the work is always done.

    Args:
        needed: `bool[]`, from `anywhere`.
        work: A function that returns a tree of the shapes and types of `value`. It may also run
            for an episode that does not need it, and must then change nothing, for example by
            ending in `jnp.where(flag, new, old)`.
        value: A tree of arrays.

    Returns:
        `work(value)`, or `value` itself where the work was skipped.
    """
    work = jax.jit(work)  # traced once for both platforms
    return by_platform(lambda: _only_if(needed, work, value), lambda: work(value))


def _only_if(needed: Array, work: Callable[[T], T], value: T) -> T:
    """Unlike a `cond`, a loop of at most one turn copies no array."""

    def once(carry: tuple[Array, T]) -> tuple[Array, T]:
        # The barrier stops XLA from moving work out of the loop, where it would always run.
        flag, value = lax.optimization_barrier(carry)
        return ~flag, work(value)

    return lax.while_loop(lambda carry: carry[0], once, (needed, value))[1]


def unless_idle(needed: Array, work: Callable[[], Array]) -> Array:
    """`work()`, which a CPU skips unless it is needed. So it must then be all zeros."""
    work = jax.jit(work)
    nothing = jax.eval_shape(work)
    return by_platform(lambda: lax.cond(needed, work, lambda: jnp.zeros_like(nothing)), work)


def replace_flagged(flags: Array, rows: Callable[[Array], T], batch: T, groups: int = 32) -> T:
    """The batch, with `rows(indices)` in place of the flagged episodes."""
    everyone = jnp.arange(len(flags))
    return by_platform(
        lambda: replace_in_groups(flags, rows, batch, groups),
        lambda: choose(flags, rows(everyone), batch),
    )


def replace_in_groups(flags: Array, rows: Callable[[Array], T], batch: T, groups: int = 32) -> T:
    """A CPU's `replace_flagged`: a share of the batch at a time, at a cost that follows the
    number of flags. The last group is padded with `len(flags)`, whose row is dropped.
    """
    size = len(flags)
    group = max(1, size // groups)
    total = flags.sum()

    def visit(batch: T) -> T:
        places = jnp.where(flags, jnp.cumsum(flags) - 1, size + group)
        queue = jnp.full(size + group, size).at[places].set(jnp.arange(size), mode="drop")

        def one_group(carry: tuple[Array, T]) -> tuple[Array, T]:
            seen, batch = carry
            indices = lax.dynamic_slice(queue, [seen], [group], allow_negative_indices=False)
            return seen + group, put_rows(indices, rows(indices), batch)

        start = (jnp.int32(0), batch)
        return lax.while_loop(lambda carry: anywhere(carry[0] < total), one_group, start)[1]

    return _only_if(anywhere(flags), visit, batch)


def in_blocks(function: Callable[[T], tuple[T, R]], batch: T) -> tuple[T, R]:
    """A batch's next value, and other results. A CPU takes a large batch in blocks that stay in
    its cache, and writes each back in its place.
    """
    leaves = jax.tree.leaves(batch)
    size = len(leaves[0])
    fitting = max(_CACHE_BYTES * size // sum(leaf.nbytes for leaf in leaves), _LEAST_BLOCK)
    block = max(n for n in range(1, min(fitting, size) + 1) if size % n == 0)
    if size <= _FEWEST_BLOCKS * fitting or 4 * block < fitting:
        return function(batch)

    def one_block(batch: T, first: Array) -> tuple[T, R]:
        how: Any = {"start_index": first, "axis": 0, "allow_negative_indices": False}
        own = jax.tree.map(lambda a: lax.dynamic_slice_in_dim(a, slice_size=block, **how), batch)
        own, results = function(own)
        return jax.tree.map(partial(lax.dynamic_update_slice_in_dim, **how), batch, own), results

    def one_by_one() -> tuple[T, R]:
        following, results = lax.scan(one_block, batch, jnp.arange(0, size, block))
        return following, jax.tree.map(lambda a: a.reshape(size, *a.shape[2:]), results)

    return by_platform(one_by_one, lambda: function(batch))


def of_flagged(flags: Array, function: Callable[[T], Array], batch: T) -> Array:
    """For each episode of a batch, `function` of it if it is flagged, and else zero."""

    def rows(indices: Array) -> Array:
        return jax.vmap(function)(jax.tree.map(lambda a: a.at[indices].get(mode="clip"), batch))

    one = jax.eval_shape(lambda: function(jax.tree.map(lambda a: a[0], batch)))
    nothing = jnp.zeros((len(flags), *one.shape), one.dtype)
    return replace_flagged(flags, rows, nothing, groups=max(1, len(flags) // _FEW))


def only_where(flag: Array, function: Callable[[T], Array], value: T) -> Array:
    """`of_flagged` for one episode, under any `vmap`. The function closes over nothing traced."""

    @jax.custom_batching.custom_vmap
    def one(flag: Array, value: T) -> Array:
        return unless_idle(anywhere(flag), lambda: jnp.where(flag, function(value), 0))

    @one.def_vmap
    def several(size: int, batched: Any, *given: Any) -> tuple[Array, bool]:
        flags, batch = jax.tree.map(
            lambda a, has: a if has else jnp.broadcast_to(a, (size, *a.shape)), list(given), batched
        )
        return of_flagged(flags, function, batch), True

    return one(flag, value)


def fixed_point(step: Callable[[T], T], words: T, most: int) -> T:
    """Return a tree of planes of one shape after `most` steps, or once a step changes none.

    Only a CPU stops early, which gives the same result.
    """
    step = jax.jit(step)

    def one_step(carry: tuple[Array, T]) -> tuple[Array, T]:
        left, before = carry
        after = step(before)
        changes = jax.tree.leaves(jax.tree.map(jnp.bitwise_xor, before, after))
        return jnp.where(bits_anywhere(reduce(jnp.bitwise_or, changes)) > 0, left - 1, 0), after

    return by_platform(
        lambda: lax.while_loop(lambda carry: carry[0] > 0, one_step, (jnp.int32(most), words))[1],
        lambda: lax.fori_loop(0, most, lambda _, words: step(words), words),
    )
