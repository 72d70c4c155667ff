"""Muon (Jordan et al., 2024), which steps each weight matrix along its orthogonalised momentum.

It differs from `optax.contrib.muon` in how it gets there, to save time on small networks: it works
on all the weights as one vector, takes three Newton-Schulz steps in place of five, and on an
accelerator takes them for many matrices at once.
"""

import itertools
import math
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike

from factoriax.engine import by_platform

# Each step maps a singular value s to a*s + b*s**3 + c*s**5. These are the polynomials that bring
# all of [0.008, 1] nearest to 1 in three steps, as in the Polar Express (Amsel et al., 2025). They
# end within 0.36 of it, and each leaves 2% of room for a card's rounding.
_STEPS = ((8.0203, -22.5827, 16.0497), (3.6872, -2.6526, 0.4966), (2.823, -2.0374, 0.4321))
# The root mean square of a step of Adam, which a matrix's step is scaled to (Liu et al., 2025).
_SIZE_OF_ADAMS_STEP = 0.2
_SMALLEST_TILE = 128  # a card multiplies no faster below this side


def is_matrix(shape: Sequence[int]) -> bool:
    """Return whether weights of this shape map several inputs to several outputs."""
    return len(shape) > 1 and min(math.prod(shape[:-1]), shape[-1]) > 1


def scale_by_muon(
    shapes: Sequence[Sequence[int]], momentum: ArrayLike, adam_eps: ArrayLike
) -> optax.GradientTransformation:
    """Return the transformation from a gradient to Muon's direction, both as one vector.

    Biases and other vectors get Adam's direction. Both have about the same size, so that one
    learning rate serves them.

    Args:
        shapes: The shape of each array of weights, in the order in which the vector holds them. A
            convolution's kernel counts as a matrix with one column for each output.
        momentum: The decay of the matrices' Nesterov momentum.
        adam_eps: The epsilon of Adam.
    """
    trace, adam = optax.trace(momentum, nesterov=True), optax.scale_by_adam(eps=adam_eps)
    ends = np.cumsum([math.prod(shape) for shape in shapes])[:-1]
    matrices = [index for index, shape in enumerate(shapes) if is_matrix(shape)]

    def init(weights: Array) -> optax.OptState:
        return trace.init(weights), adam.init(weights)

    def update(
        gradient: Array, state: optax.OptState, weights: Array | None = None
    ) -> tuple[Array, optax.OptState]:
        velocity, trace_state = trace.update(gradient, state[0])
        by_adam, adam_state = adam.update(gradient, state[1])
        velocities, parts = jnp.split(velocity, ends), jnp.split(by_adam, ends)
        given = [velocities[index].reshape(-1, shapes[index][-1]) for index in matrices]
        for index, matrix in zip(matrices, orthogonalised(given), strict=True):
            parts[index] = _SIZE_OF_ADAMS_STEP * math.sqrt(max(matrix.shape)) * matrix.ravel()
        return jnp.concatenate(parts), (trace_state, adam_state)

    return optax.GradientTransformation(init, update)


def orthogonalised(matrices: Sequence[Array]) -> list[Array]:
    """Return the matrices with their singular vectors kept, and their singular values near 1."""
    is_tall = [matrix.shape[0] > matrix.shape[1] for matrix in matrices]
    wide = [matrix.T if tall else matrix for matrix, tall in zip(matrices, is_tall, strict=True)]
    found = by_platform(lambda: list(map(_newton_schulz, wide)), lambda: in_stacks(wide))
    return [matrix.T if tall else matrix for matrix, tall in zip(found, is_tall, strict=True)]


def in_stacks(wide: Sequence[Array]) -> list[Array]:
    """Orthogonalise matrices of about one height together, which saves launches.

    They are padded with zeros to one shape, which changes no singular value.
    """

    def tile_of(index: int) -> int:
        return max(_SMALLEST_TILE, 2 ** (len(wide[index]) - 1).bit_length())

    found = list(wide)
    for _, members in itertools.groupby(sorted(range(len(wide)), key=tile_of), tile_of):
        shapes = {index: wide[index].shape for index in members}
        rows, columns = np.max(list(shapes.values()), axis=0)
        padded = [
            jnp.pad(wide[i], ((0, rows - m), (0, columns - n))) for i, (m, n) in shapes.items()
        ]
        stack = _newton_schulz(jnp.stack(padded))
        for matrix, (index, (m, n)) in zip(stack, shapes.items(), strict=True):
            found[index] = matrix[:m, :n]
    return found


def _newton_schulz(x: Array) -> Array:
    """Return `float32[..., m, n]` matrices orthogonalised, where `m <= n`."""

    def norm(matrix: Array) -> Array:
        return jnp.sqrt(jnp.sum(matrix**2, axis=(-2, -1), keepdims=True)) + 1e-20

    x = x / norm(x)
    gram = x @ x.mT
    # The Gram matrix bounds the largest singular value more tightly than `x` does, at no cost.
    bound = norm(gram)
    x, gram = x / jnp.sqrt(bound), gram / bound
    for step, (a, b, c) in enumerate(_STEPS):
        gram = x @ x.mT if step else gram
        x = a * x + (b * gram + c * (gram @ gram)) @ x
    return x
