"""One function, written twice: as a call of the kernel, and as its twin in JAX.

The choice is made as JAX lowers the program. The twin is traced only then, and only if it is used.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive, jaxpr_as_fun
from jax.interpreters import batching, mlir

from factoriax.game.engine.kernel import building
from factoriax.game.engine.kernel.calls import TARGETS

T = TypeVar("T")
_Flat = Callable[..., Sequence[Array]]

_EITHER = Primitive("kernel_or_twin")
_EITHER.multiple_results = True


def kernel_or_twin(
    kernel: Callable[..., T], twin: Callable[..., T], *arguments: Any, **static: Any
) -> T:
    """Both give the same values, which have no gradient. Neither may close over a traced one."""
    kernel, twin = functools.partial(kernel, **static), functools.partial(twin, **static)
    arrays, structure = jax.tree.flatten(jax.lax.stop_gradient(arguments))
    traced, shapes = jax.make_jaxpr(kernel, return_shape=True)(
        *jax.tree.unflatten(structure, arrays)
    )

    def flat_twin(*arrays: Array) -> list[Array]:
        found = twin(*jax.tree.unflatten(structure, arrays))
        return jax.tree.leaves(jax.tree.map(lambda a, b: jnp.asarray(a, b.dtype), found, shapes))

    results = _EITHER.bind(*arrays, kernel=traced, twin=flat_twin)
    chosen: T = jax.tree.unflatten(jax.tree.structure(shapes), results)
    return chosen


def _by_twin(*arrays: Array, kernel: Any, twin: _Flat) -> Sequence[Array]:
    return twin(*arrays)


def _on(platform: str, *arrays: Array, kernel: Any, twin: _Flat) -> Sequence[Array]:
    return (jaxpr_as_fun(kernel) if building.has_kernel(platform) else twin)(*arrays)


def _batched(arrays: Any, axes: Any, *, kernel: Any, twin: _Flat) -> tuple[Any, list[int]]:
    mapped = functools.partial(jax.vmap, in_axes=tuple(axes))
    results = kernel_or_twin(mapped(jaxpr_as_fun(kernel)), mapped(twin), *arrays)
    return results, [0] * len(results)


_EITHER.def_impl(_by_twin)  # outside `jit`, where each operation waits for the host anyway
_EITHER.def_abstract_eval(lambda *_, kernel, twin: kernel.out_avals)
batching.primitive_batchers[_EITHER] = _batched
mlir.register_lowering(_EITHER, mlir.lower_fun(_by_twin))
for _platform in TARGETS:
    mlir.register_lowering(_EITHER, mlir.lower_fun(functools.partial(_on, _platform)), _platform)
