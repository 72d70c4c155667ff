"""The separate streams of random keys that one seed gives."""

import jax
from jax import Array

TRAINING, VALIDATION, EVALUATION, SEARCH = range(4)


def stream(seed: Array | int, purpose: Array | int) -> Array:
    """Validation picks the best policy during a run; evaluation is for reported figures alone."""
    return jax.random.fold_in(jax.random.key(seed), purpose)
