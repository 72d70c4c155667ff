"""Drawing choices."""

import jax.numpy as jnp
import numpy as np
from jax import Array


def draw(probs: Array, uniform: Array) -> Array:
    """A batch of choices, from one number each. `jax.random.categorical` takes one per choice."""
    size = probs.shape[-1]
    before = jnp.dot(probs, np.triu(np.ones((size, size), np.float32), 1), precision="highest")
    # The last possible choice whose share begins at or below the number: never a masked one.
    possible = (before <= uniform[:, None]) & (probs > 0)
    return jnp.where(possible, np.arange(size, dtype=np.int32), 0).max(axis=-1)
