"""Two kinds of `lax.scan` that take fewer launches on an accelerator. A CPU gets the plain one."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.engine.platforms import by_platform

Step = Callable[[Any, Any], tuple[Any, Any]]

_MOST_UNROLLED = 32
_SMALL = 64  # numbers for each episode
_CARRIERS: dict[str, Any] = {"float32": np.float32}
_CARRIERS |= dict.fromkeys(("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32"), np.int32)


def short_scan(step: Step, first: Any, inputs: Any, reverse: bool = False) -> tuple[Any, Any]:
    """Return `lax.scan` of a step of a few operations, which an accelerator does in one launch."""
    scan = functools.partial(jax.lax.scan, step, first, inputs, reverse=reverse)
    return by_platform(scan, functools.partial(scan, unroll=_MOST_UNROLLED))


def scan_with_many_results(step: Step, first: Any, inputs: Any) -> tuple[Any, Any]:
    """Return `lax.scan` of a step whose results are mostly small arrays.

    A scan takes a launch on each turn to store each of them, so an accelerator stores them joined.
    Both forms are traced, and XLA drops the one that is not used.
    """

    def with_joined(carry: Any, given: Any) -> tuple[Any, Any]:
        carry, results = step(carry, given)
        leaves = jax.tree.leaves(results)
        joined = [
            jnp.concatenate([jnp.ravel(leaves[i]).astype(carrier) for i in group])
            for carrier, group in _groups(leaves, 0).items()
        ]
        return carry, (results, joined)

    last, (results, joined) = jax.lax.scan(with_joined, first, inputs)
    leaves, structure = jax.tree.flatten(results)

    def taken_apart() -> list[Array]:
        found = list(leaves)
        for whole, group in zip(joined, _groups(leaves, 1).values(), strict=True):
            ends = np.cumsum([math.prod(leaves[i].shape[1:]) for i in group[:-1]], dtype=int)
            for i, part in zip(group, jnp.split(whole, ends, axis=1), strict=True):
                found[i] = part.reshape(leaves[i].shape).astype(leaves[i].dtype)
        return found

    return last, structure.unflatten(by_platform(lambda: leaves, taken_apart))


def _groups(leaves: list[Array], batch_axis: int) -> dict[Any, list[int]]:
    """The indices of the small arrays, by the type that can carry them."""
    groups: dict[Any, list[int]] = {}
    for index, leaf in enumerate(map(jax.typeof, leaves)):
        if leaf.dtype.name in _CARRIERS and math.prod(leaf.shape[batch_axis + 1 :]) <= _SMALL:
            groups.setdefault(_CARRIERS[leaf.dtype.name], []).append(index)
    return groups
