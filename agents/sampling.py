"""Drawing choices."""

import jax.numpy as jnp
import numpy as np
from jax import Array

_FEW_CHOICES = 256  # up to here, a product with a triangle is the quickest running sum


def draw(probs: Array, uniform: Array) -> Array:
    """A batch of choices, from one number each. `jax.random.categorical` takes one per choice."""
    size = probs.shape[-1]
    if size > _FEW_CHOICES:
        before = jnp.pad(jnp.cumsum(probs[:, :-1], axis=-1), ((0, 0), (1, 0)))
    else:
        before = jnp.dot(probs, np.triu(np.ones((size, size), np.float32), 1), precision="highest")
    # The last possible choice whose share begins at or below the number: never a masked one.
    possible = (before <= uniform[:, None]) & (probs > 0)
    return jnp.where(possible, np.arange(size, dtype=np.int32), 0).max(axis=-1)
