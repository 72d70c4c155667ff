"""One source, and two programs: the choice between them is made when JAX lowers it.

`lax.platform_dependent` does that too, but leaves branches in the program, with a constant index.
Ours leaves none, so a test can tell by looking that a GPU never waits for the host.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
from jax import Array
from jax.extend.core import ClosedJaxpr, Primitive, jaxpr_as_fun
from jax.interpreters import ad, batching, mlir

T = TypeVar("T")

_CHOICE = Primitive("by_platform")
_CHOICE.multiple_results = True


def by_platform(cpu: Callable[[], T], accelerator: Callable[[], T]) -> T:
    """The result of one of two functions, which give the same shapes and types."""
    first, shapes = jax.make_jaxpr(cpu, return_shape=True)()
    second = jax.make_jaxpr(accelerator)()
    results = _CHOICE.bind(*first.consts, *second.consts, cpu=first.jaxpr, other=second.jaxpr)
    chosen: T = jax.tree.unflatten(jax.tree.structure(shapes), results)
    return chosen


def unfused(array: Array) -> Array:
    """Return the array, which a CPU then makes once, and not again wherever it is read."""
    return by_platform(lambda: jax.lax.optimization_barrier(array), lambda: array)


def _on_cpu(*arrays: Array, cpu: Any, other: Any) -> Sequence[Array]:
    return jaxpr_as_fun(ClosedJaxpr(cpu, arrays[: len(cpu.constvars)]))()


def _on_accelerator(*arrays: Array, cpu: Any, other: Any) -> Sequence[Array]:
    return jaxpr_as_fun(ClosedJaxpr(other, arrays[len(cpu.constvars) :]))()


def _types(*_: Any, cpu: Any, other: Any) -> tuple[list[Any], Any]:
    return [result.aval for result in cpu.outvars], cpu.effects | other.effects


def _batched(arrays: Any, axes: Any, **both: Any) -> tuple[Sequence[Array], list[int]]:
    def mapped(function: Callable[..., Sequence[Array]]) -> Callable[[], Sequence[Array]]:
        return lambda: jax.vmap(lambda *one: function(*one, **both), tuple(axes))(*arrays)

    results = by_platform(mapped(_on_cpu), mapped(_on_accelerator))
    return results, [0] * len(results)


def _differentiated(arrays: Any, tangents: Any, **both: Any) -> Any:
    """Through the CPU's function, which is right on any platform."""
    moving = {i: tangent for i, tangent in enumerate(tangents) if type(tangent) is not ad.Zero}

    def of_moving(values: dict[int, Array]) -> Sequence[Array]:
        return _on_cpu(*(values.get(i, array) for i, array in enumerate(arrays)), **both)

    return jax.jvp(of_moving, [{i: arrays[i] for i in moving}], [moving])


_CHOICE.def_impl(_on_cpu)  # outside `jit`, where each operation waits for the host anyway
_CHOICE.def_effectful_abstract_eval(_types)
ad.primitive_jvps[_CHOICE] = _differentiated
batching.primitive_batchers[_CHOICE] = _batched
mlir.register_lowering(_CHOICE, mlir.lower_fun(_on_accelerator))
mlir.register_lowering(_CHOICE, mlir.lower_fun(_on_cpu), platform="cpu")
