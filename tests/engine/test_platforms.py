"""One primitive chooses a program by platform, and only the chosen one costs anything."""

import os
import shutil
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from factoriax.engine import by_platform
from tests.lowering import with_no_kernel

ROWS = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_each_platform_gets_its_own_program_under_nested_maps():
    def marked(x, y):
        return by_platform(lambda: (x + y, jnp.int32(1)), lambda: (x - y, jnp.int32(2)))

    mapped = jax.vmap(jax.vmap(marked, (0, None)), (1, 0))
    for program, sign, mark in (jax.jit, 1, 1), (with_no_kernel, -1, 2):
        if program is jax.jit and jax.default_backend() != "cpu":
            continue
        values, marks = program(mapped)(ROWS, ROWS[1])
        np.testing.assert_array_equal(values, (ROWS + sign * ROWS[1]).T)
        np.testing.assert_array_equal(marks, np.full((3, 2), mark))


def test_gradients_go_through_the_cpus_program_on_either_side_of_a_map():
    def squared(x):
        return by_platform(lambda: x * x, lambda: jnp.zeros_like(x))

    inside, outside = jax.vmap(jax.grad(squared)), jax.grad(lambda x: jax.vmap(squared)(x).sum())
    for gradient in inside, outside:
        np.testing.assert_array_equal(with_no_kernel(gradient)(ROWS[1]), 2 * ROWS[1])


TICKS = """
import sys
import jax
import factoriax.engine as e
jax.config.update("jax_check_tracer_leaks", True)
state = e.from_arrays({"block": [[4]], "ore": [[9]], "machine": [[1]]})
for book in "base", "rocket":
    state = e.tick(state, 0, e.EnvParams.create(book))
parts = {name.split(".")[-1] for name in sys.modules if name.startswith("factoriax.game.")}
print(state.dug_by_miners, *sorted(parts & {"twin", "picture", "scripted"}))
"""


@pytest.mark.slow
@pytest.mark.guard
@pytest.mark.skipif(not shutil.which("cc"), reason="needs the kernel")
@pytest.mark.parametrize(("kernel", "printed"), [("on", "3\n"), ("off", "3 twin\n")])
def test_the_twin_is_imported_only_where_it_runs_and_then_inside_a_trace(kernel, printed):
    env = os.environ | {"FACTORIAX_KERNEL": kernel}
    assert subprocess.check_output([sys.executable, "-c", TICKS], env=env, text=True) == printed
