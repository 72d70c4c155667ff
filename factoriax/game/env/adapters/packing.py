"""A tree of arrays as one array of bytes. A call of a small program pays for each array."""

import dataclasses
import itertools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


def _is_key(leaf: Any) -> bool:
    return bool(jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key))


class _Part(NamedTuple):
    start: int
    end: int
    dtype: Any
    shape: tuple[int, ...]
    is_key: bool  # whose raw words these are


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Layout:
    """Where each array of a tree lies in its bytes. It passes through `jit` as a constant."""

    structure: Any
    parts: tuple[_Part, ...]

    def unpack(self, data: Any) -> Any:
        """Return the tree, from JAX's bytes or NumPy's. NumPy's are not copied."""
        arrays = (data[p.start : p.end].view(p.dtype).reshape(p.shape) for p in self.parts)
        pairs = zip(self.parts, arrays, strict=True)
        return self.structure.unflatten(
            jax.random.wrap_key_data(a) if p.is_key else a for p, a in pairs
        )


@jax.jit
def pack(tree: Any) -> tuple[Array, Layout]:
    """Return a tree's bytes, and their layout."""
    leaves, structure = jax.tree.flatten(tree)
    arrays = [jax.random.key_data(leaf) if _is_key(leaf) else leaf for leaf in leaves]
    sizes = (math.prod(a.shape) * a.dtype.itemsize for a in arrays)
    spans = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    each = zip(spans, arrays, leaves, strict=True)
    parts = tuple(_Part(*span, a.dtype, a.shape, _is_key(leaf)) for span, a, leaf in each)
    data = jnp.concatenate([jnp.zeros(0, np.uint8), *(a.ravel().view(np.uint8) for a in arrays)])
    return data, Layout(structure, parts)
