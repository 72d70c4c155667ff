"""A batch of features, widened into floats for a network's first layer."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.game.engine.picture.view import PIXEL_CELL
from factoriax.game.engine.platforms import by_platform
from factoriax.trainer.features.decoding import Features, undecoded


def _bits(words: Array, size: int, axis: int) -> Array:
    """The low bits of each word along a new axis, which is -1 or -2."""
    shifts = np.arange(size, dtype=np.uint32).reshape(size, *[1] * (-axis - 1))
    return (jnp.expand_dims(words, axis) >> shifts & 1).astype(jnp.int32).astype(jnp.float32)


def _bit_planes(words: Array, size: int) -> Array:
    """`[N, size * tiles]`: the first bit of every tile, then the second, and so on."""

    def from_copies() -> Array:  # a CPU copies rows, and masks long ones, with vector instructions
        copies = jax.lax.optimization_barrier(jnp.concatenate([words] * size, axis=1))
        masks = np.repeat(np.uint32(1) << np.arange(size, dtype=np.uint32), words.shape[1])
        return (copies & masks != 0).astype(jnp.float32)

    return by_platform(from_copies, lambda: _bits(words, size, -2).reshape(len(words), -1))


def flat_inputs(obs: Any) -> list[Array]:
    """A batch of `Features`, or of observations, as `float32[N, size]` parts."""
    features = obs if isinstance(obs, Features) else jax.vmap(undecoded)(obs)
    parts = [features.scalars]
    if features.layout is not None:
        words = zip(features.tiles, features.layout.word_sizes, strict=True)
        parts += [_bit_planes(word, size) for word, size in words if size]
    if features.picture is not None:
        parts.append(features.picture / 255)
    return [part.reshape(len(part), -1) for part in parts if part.size]


def tile_planes(features: Features) -> list[Array]:
    """The decoded tiles, as `[N, height, width, bits]` for each word."""
    assert features.layout is not None
    grid, sizes = features.layout.grid, features.layout.word_sizes
    words = zip(features.tiles, sizes, strict=True)
    return [_bits(word, size, -1).reshape(len(word), *grid, size) for word, size in words]


def picture_cells(picture: Array) -> Array:
    """Pictures cut into their square cells: `[N, rows, columns, pixels of one cell]`."""
    count, height, width, _ = picture.shape
    rows, columns = height // PIXEL_CELL, width // PIXEL_CELL
    cut = picture[:, : rows * PIXEL_CELL, : columns * PIXEL_CELL]
    cut = cut.reshape(count, rows, PIXEL_CELL, columns, -1).swapaxes(2, 3)
    return cut.reshape(count, rows, columns, -1) / 128 - 0.75
