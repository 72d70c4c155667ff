"""The ways in which a network is shown a count."""

from itertools import pairwise

import jax.numpy as jnp
import numpy as np
from jax import Array

# A tile has a bit for each of these that its ore, or the count in a slot, has reached.
ORE_STEPS, COUNT_STEPS = (4, 32, 256), (1, 3, 16)
DIGITS = 10  # of an inventory's count in binary

# Each row rises from 0 to 1 between two counts, but for the one that has the magnitude.
_PLAIN_ROWS, _MAGNITUDE_ROW = 3, 2
_ENDS = np.array([(0, 1), (0, 8), (0, 1), *pairwise((8, 32, 64, 96, 128, 256, 384))], np.float32)
RAMP_STARTS, RAMP_SLOPES = _ENDS[:, 0], 1 / (_ENDS[:, 1] - _ENDS[:, 0])


def magnitude(count: Array) -> Array:
    return jnp.log1p(count) / 4


def readable(count: Array, ramps: bool = False) -> Array:
    """Return counts as rows: "any", the first few exactly, and the order of magnitude.

    A logarithm alone hardly tells 90 from 100, so `ramps` cover such counts of items.
    """
    rows, count = np.arange(len(_ENDS) if ramps else _PLAIN_ROWS)[:, None], jnp.float32(count)
    rising = jnp.clip((count - RAMP_STARTS[rows]) * RAMP_SLOPES[rows], 0, 1)
    return jnp.where(rows == _MAGNITUDE_ROW, magnitude(count), rising)
