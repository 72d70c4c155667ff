"""Drawing choices."""

import jax.numpy as jnp
import numpy as np
from jax import Array

_FEW_CHOICES = 256  # up to here, a product with a triangle is the quickest running sum


def draw(probs: Array, uniform: Array) -> Array:
    """Draw a batch of choices from one random number each.

    `jax.random.categorical` needs a number for every possible choice, which is slower.

    Args:
        probs: `[B, choices]` probabilities. A choice with none is never drawn.
        uniform: `[B]` numbers from 0 to 1.

    Returns:
        The `int32[B]` choices.
    """
    size = probs.shape[-1]
    if size > _FEW_CHOICES:
        before = jnp.pad(jnp.cumsum(probs[:, :-1], axis=-1), ((0, 0), (1, 0)))
    else:
        before = jnp.dot(probs, np.triu(np.ones((size, size), np.float32), 1), precision="highest")
    # The last possible choice whose share begins at or below the number: never a masked one.
    possible = (before <= uniform[:, None]) & (probs > 0)
    return jnp.where(possible, np.arange(size, dtype=np.int32), 0).max(axis=-1)
