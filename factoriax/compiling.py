"""Two ways to call `jax.jit`."""

import functools

import jax

compiled_method = functools.partial(jax.jit, static_argnums=0)

# For a program that runs too briefly for optimising it to pay. It must be called from Python,
# not from inside another compiled function.
quick_jit = functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})
