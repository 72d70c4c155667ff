"""Compiling programs that run too briefly for optimising them to pay."""

import functools

import jax

# Only for a function that is called from Python, not from inside another compiled one.
quick_jit = functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})
