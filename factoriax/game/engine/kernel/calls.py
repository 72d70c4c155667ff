"""A call of one entry point, as a JAX primitive.

It is written for one episode. `vmap` adds episodes, and leaves an array that they share, such as
the recipe book, as it is.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import ShapedArray
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir
from jax.typing import ArrayLike

from factoriax.game.engine.kernel.signatures import ENTRIES, QUICK_BYTES, Row, Statics

TARGETS = {"cpu": "factoriax_kernel", "cuda": "factoriax_launch"}
Shape = tuple[int, ...]

_MOST_WARPS = 8192  # that share slow memory out; about as many as the largest card runs at once
_SLOW_BYTES = 2**28  # for all of them, unless the call's arrays are large
_SLOW_SHARE = 6  # of those arrays' bytes, which gives every second episode a warp of its own

_CALL = Primitive("kernel_call")
_CALL.multiple_results = True


def call(
    name: str, statics: Statics, arrays: Mapping[str, ArrayLike], **shapes: Shape
) -> dict[str, Array]:
    """Return the arrays that an entry point updates and makes, by name.

    `arrays` has those that it takes, and `shapes` the shape of each that it makes but a scalar.
    """

    def typed(array: ArrayLike, row: Row) -> Array:
        return jnp.asarray(array, np.int32 if row.dtype.names else row.dtype)

    entry = ENTRIES[name]
    updated, read = (
        [typed(arrays[key], row) for key, row in rows.items()]
        for rows in (entry.updated, entry.read)
    )
    made = [(shapes.get(key, ()), row.dtype) for key, row in entry.made.items()]
    results = call_on(name, statics, updated, read, made)
    return dict(zip([*entry.updated, *entry.made], results, strict=True))


def call_on(
    name: str,
    statics: Statics,
    updated: Sequence[Array],
    read: Sequence[Array],
    made: Sequence[tuple[Shape, np.dtype]] = (),
) -> list[Array]:
    """Return the arrays that an entry point updates in place, and then those that it makes."""
    statics = statics._replace(entry=list(ENTRIES).index(name), in_place=len(updated))
    depths = (0,) * (len(updated) + len(read))
    return list(
        _CALL.bind(*updated, *read, statics=statics, made=tuple(made), batch=(), depths=depths)
    )


def _types(*arrays: Any, statics: Statics, made: Any, batch: Shape, depths: Shape) -> list[Any]:
    """`batch` has the sizes of the `vmap`s, the outermost first. An array's depth says how many
    of those axes it has.
    """
    updated = [ShapedArray(array.shape, array.dtype) for array in arrays[: statics.in_place]]
    return [*updated, *(ShapedArray((*batch, *shape), dtype) for shape, dtype in made)]


def _batched(
    arrays: Any, axes: Any, *, statics: Statics, made: Any, batch: Shape, depths: Shape
) -> tuple[Sequence[Array], list[int]]:
    size = next(a.shape[axis] for a, axis in zip(arrays, axes, strict=True) if axis is not None)
    given = []
    for index, (array, axis, depth) in enumerate(zip(arrays, axes, depths, strict=True)):
        if axis is not None:
            given.append((jnp.moveaxis(array, axis, 0), depth + 1))
        elif depth or index < statics.in_place:
            given.append((jnp.broadcast_to(array, (size, *array.shape)), depth + 1))
        else:
            given.append((array, 0))
    arrays, depths = zip(*given, strict=True)
    results = _CALL.bind(*arrays, statics=statics, made=made, batch=(size, *batch), depths=depths)
    return results, [0] * len(results)


def _lowered(
    platform: str, *arrays: Array, statics: Statics, made: Any, batch: Shape, depths: Shape
) -> Sequence[Array]:
    types = _types(*arrays, statics=statics, made=made, batch=batch, depths=depths)
    results = [jax.ShapeDtypeStruct(one.shape, one.dtype) for one in types]
    if not (episodes := math.prod(batch)):
        return [jnp.zeros(one.shape, one.dtype) for one in results]
    workers, slow_bytes = 1, list(ENTRIES.values())[statics.entry].bytes_needed(statics)
    if platform == "cuda" and slow_bytes <= QUICK_BYTES:
        workers, slow_bytes = episodes, 0
    elif platform == "cuda":
        budget = max(_SLOW_BYTES, _SLOW_SHARE * sum(array.nbytes for array in arrays))
        workers = max(1, min(episodes, _MOST_WARPS, budget // slow_bytes))
    workers = min(workers, statics.workers or workers)
    readers = [1] * len(results) + [math.prod(batch[n:]) for n in depths[statics.in_place :]]
    numbers = [*statics._replace(episodes=episodes, workers=workers), *readers]
    launch = jax.ffi.ffi_call(
        TARGETS[platform],
        [*results, jax.ShapeDtypeStruct((max(1, workers * slow_bytes // 8), 2), np.uint32)],
        input_output_aliases={index: index for index in range(statics.in_place)},
    )
    return launch(*arrays, numbers=np.array(numbers, np.int32))[:-1]


_CALL.def_abstract_eval(_types)
batching.primitive_batchers[_CALL] = _batched
for _platform in TARGETS:
    _rule = mlir.lower_fun(functools.partial(_lowered, _platform))
    mlir.register_lowering(_CALL, _rule, platform=_platform)
