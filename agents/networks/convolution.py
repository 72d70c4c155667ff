"""A 3x3 convolution that stays fast inside a compiled loop.

There, XLA's CPU compiler runs the gradients of `lax.conv` as plain loops, some twenty times slower.
So they are written out here as another convolution and a matrix product.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax


def _convolve(image: Array, kernel: Array) -> Array:
    layout = "NHWC", "HWIO", "NHWC"
    return lax.conv_general_dilated(image, kernel, (1, 1), "SAME", dimension_numbers=layout)


def _gradients(inputs: tuple[Array, Array], change: Array) -> tuple[Array, Array]:
    image, kernel = inputs
    _, height, width, channels = image.shape
    padded = jnp.pad(image, ((0, 0), (1, 1), (1, 1), (0, 0)))
    shifted = [padded[:, y : y + height, x : x + width] for y, x in np.ndindex(3, 3)]
    patches = jnp.concatenate(shifted, axis=-1).reshape(-1, 9 * channels)
    by_kernel = patches.T @ change.reshape(len(patches), -1)
    return _convolve(change, kernel[::-1, ::-1].swapaxes(2, 3)), by_kernel.reshape(kernel.shape)


# `[N, H, W, C]` with `[3, 3, C, C']`, keeping the size.
convolve = jax.custom_vjp(_convolve)
convolve.defvjp(lambda image, kernel: (_convolve(image, kernel), (image, kernel)), _gradients)
