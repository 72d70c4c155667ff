"""One source, and two programs: the choice between them is made when JAX lowers it.

`by_platform` gives an accelerator a program of its own, and `kernel_or_twin` calls the native
kernel where there is one. Both are the same primitive, which holds a *portable* program that is
right anywhere, and a *special* one for the platforms that it suits.

`lax.platform_dependent` chooses too, but leaves branches in the program, with a constant index.
Ours leaves none, so a test can tell by looking that a GPU never waits for the host.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import ClosedJaxpr, Primitive, jaxpr_as_fun, unmapped_aval
from jax.interpreters import ad, batching, mlir

from factoriax.game.engine.kernel import building
from factoriax.game.engine.kernel.calls import TARGETS

T = TypeVar("T")
_Program = Callable[..., Sequence[Array]]  # from flat arguments to flat results


class _Choice(NamedTuple):
    """Two programs with the same arguments and results. Only the one that is chosen is lowered."""

    portable: _Program
    special: _Program
    suits: Callable[[str], bool]  # whether a platform gets the special one
    result_types: tuple[jax.core.AbstractValue, ...]
    effects: frozenset[Any]


_CHOOSE = Primitive("choose_by_platform")
_CHOOSE.multiple_results = True


def by_platform(cpu: Callable[[], T], accelerator: Callable[[], T]) -> T:
    """Return the result of one of two functions, chosen by the platform that runs the program.

    The choice is made as JAX lowers the program, so the other function leaves nothing in it. Use
    it to give a CPU a branch or a loop that saves work, for which a GPU would wait on the host.
    It works under `jit`, `vmap`, `scan` and `grad`.

    Args:
        cpu: What a CPU computes. It takes no arguments, and may close over traced values. It must
            be right on any platform, since it also runs outside `jit` and gives the gradients.
        accelerator: What any other platform computes: the same tree, shapes and types.

    Returns:
        The chosen function's result.
    """
    for_cpu, shapes = jax.make_jaxpr(cpu, return_shape=True)()
    for_others = jax.make_jaxpr(accelerator)()
    # All that a function closes over is among its constants, which become the arguments.
    first, second, count = for_cpu.jaxpr, for_others.jaxpr, len(for_cpu.consts)
    choice = _Choice(
        portable=lambda *arrays: jaxpr_as_fun(ClosedJaxpr(first, arrays[:count]))(),
        special=lambda *arrays: jaxpr_as_fun(ClosedJaxpr(second, arrays[count:]))(),
        suits=lambda platform: platform != "cpu",
        result_types=tuple(for_cpu.out_avals),
        effects=frozenset(first.effects | second.effects),
    )
    results = _CHOOSE.bind(*for_cpu.consts, *for_others.consts, choice=choice)
    chosen: T = jax.tree.unflatten(jax.tree.structure(shapes), results)
    return chosen


def kernel_or_twin(
    kernel: Callable[..., T], twin: Callable[..., T], *arguments: Any, **static: Any
) -> T:
    """Return `kernel(*arguments, **static)` where the native kernel runs, and else the twin's.

    Both give the same values, which have no gradient. Neither may close over a traced value. The
    twin is traced only if it is chosen, so a program that has the kernel never pays for it.
    """
    arrays, structure = jax.tree.flatten(jax.lax.stop_gradient(arguments))
    traced, shapes = jax.make_jaxpr(functools.partial(kernel, **static), return_shape=True)(
        *jax.tree.unflatten(structure, arrays)
    )

    def flat_twin(*arrays: Array) -> list[Array]:
        found = twin(*jax.tree.unflatten(structure, arrays), **static)
        return jax.tree.leaves(jax.tree.map(lambda a, b: jnp.asarray(a, b.dtype), found, shapes))

    choice = _Choice(
        portable=flat_twin,
        special=jaxpr_as_fun(traced),
        suits=lambda platform: building.has_kernel(platform),
        result_types=tuple(traced.out_avals),
        effects=frozenset(),
    )
    chosen: T = jax.tree.unflatten(jax.tree.structure(shapes), _CHOOSE.bind(*arrays, choice=choice))
    return chosen


def unfused(array: Array) -> Array:
    """Return the array, which a CPU then computes once, and not again wherever it is read.

    XLA's CPU compiler may fuse an array's producer into each of its readers. This puts a barrier
    between them, which pays where a costly array is read several times. An accelerator gets none.

    Args:
        array: Any array.

    Returns:
        The same values, in the same shape.
    """
    return by_platform(lambda: jax.lax.optimization_barrier(array), lambda: array)


def _run_portable(*arrays: Array, choice: _Choice) -> Sequence[Array]:
    return choice.portable(*arrays)


def _run_on(platform: str, *arrays: Array, choice: _Choice) -> Sequence[Array]:
    return (choice.special if choice.suits(platform) else choice.portable)(*arrays)


def _types(*_: Any, choice: _Choice) -> tuple[Sequence[Any], frozenset[Any]]:
    return choice.result_types, choice.effects


def _batched(
    arrays: Sequence[Array], axes: Sequence[int | None], *, choice: _Choice
) -> tuple[Sequence[Array], list[int]]:
    """Map both programs. Neither is traced here, so only the chosen one ever is."""
    size = next(a.shape[axis] for a, axis in zip(arrays, axes, strict=True) if axis is not None)
    mapped = choice._replace(
        portable=jax.vmap(choice.portable, tuple(axes)),
        special=jax.vmap(choice.special, tuple(axes)),
        result_types=tuple(unmapped_aval(size, 0, aval) for aval in choice.result_types),
    )
    results = _CHOOSE.bind(*arrays, choice=mapped)
    return results, [0] * len(results)


def _differentiated(arrays: Sequence[Array], tangents: Sequence[Any], *, choice: _Choice) -> Any:
    """Differentiate the portable program, on any platform."""
    moving = {i: tangent for i, tangent in enumerate(tangents) if type(tangent) is not ad.Zero}

    def of_moving(values: dict[int, Array]) -> Sequence[Array]:
        return choice.portable(*(values.get(i, array) for i, array in enumerate(arrays)))

    return jax.jvp(of_moving, [{i: arrays[i] for i in moving}], [moving])


_CHOOSE.def_impl(_run_portable)  # outside `jit`, where each operation waits for the host anyway
_CHOOSE.def_effectful_abstract_eval(_types)
ad.primitive_jvps[_CHOOSE] = _differentiated
batching.primitive_batchers[_CHOOSE] = _batched
mlir.register_lowering(_CHOOSE, mlir.lower_fun(functools.partial(_run_on, "any other")))
for _platform in TARGETS:
    mlir.register_lowering(
        _CHOOSE, mlir.lower_fun(functools.partial(_run_on, _platform)), _platform
    )
