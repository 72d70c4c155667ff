"""Layouts that several tests look at, drawn once."""

import functools

import jax

from factoriax.common.compiling import quick_jit
from factoriax.engine import to_arrays


@functools.cache
def drawn(level):
    """The arrays of 64 layouts, and then of the first one again."""
    keys = jax.random.split(jax.random.key(0), 64)[jax.numpy.arange(65) % 64]
    return jax.device_get(quick_jit(jax.vmap(lambda key: to_arrays(level.generate(key))))(keys))
