"""Compiling for tests, which run each program too briefly for optimising it to pay."""

import functools

import jax

from factoriax.engine import to_arrays

quick_jit = functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})


@functools.cache
def drawn(level):
    """The arrays of 64 layouts, and then of the first one again."""
    keys = jax.random.split(jax.random.key(0), 64)[jax.numpy.arange(65) % 64]
    return jax.device_get(quick_jit(jax.vmap(lambda key: to_arrays(level.generate(key))))(keys))
