"""The features that a network reads, and their widening into floats for its first layer."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from factoriax.game.engine.picture import PIXEL_CELL
from factoriax.game.engine.platforms import by_platform
from factoriax.game.env.base import Obs
from factoriax.trainer.features.scalars import ways


class Layout(NamedTuple):
    """How `Features.tiles` is packed.

    Attributes:
        grid: The height and the width, in tiles.
        word_sizes: How many of the low bits each word uses.
        marks_player: Whether the first word's last bit marks the tile where the agent acts.
    """

    grid: tuple[int, int]
    word_sizes: tuple[int, ...]
    marks_player: bool


class Features(struct.PyTreeNode):
    """What our networks read of an observation. Each array may have batch axes in front.

    Attributes:
        scalars: `float32[n]`, everything that is not about one tile.
        tiles: One or two arrays of shape `[height * width]`, with a word of flags for each tile.
            They stay packed in a rollout, and `flat_inputs` or `tile_planes` widens them.
        picture: `uint8[height, width, 3]`, if the observation has pixels.
        offsets: `int16[2, kinds]`, the x and y from the player to the nearest tile of each kind, if
            attention is to read them.
        layout: How `tiles` is packed, or None if there are no tiles. It is static.
    """

    scalars: Array
    tiles: tuple[Array, ...] = ()
    picture: Array | None = None
    offsets: Array | None = None
    layout: Layout | None = struct.field(pytree_node=False, default=None)


def undecoded(obs: Obs) -> Features:
    """Return the features of one observation of any kind, with no decoding.

    Args:
        obs: An array or a tree of arrays, with no batch axis.

    Returns:
        Features whose `picture` is the first `uint8` array of three axes, if there is one, and
            whose `scalars` are all the other numbers.
    """
    parts = jax.tree.leaves(obs)
    pictures = [i for i, part in enumerate(parts) if part.dtype == jnp.uint8 and part.ndim == 3]
    picture = parts.pop(pictures[0]) if pictures else None
    flat = [part.ravel().astype(jnp.float32) for part in parts] or [jnp.zeros(0, jnp.float32)]
    return Features(jnp.concatenate(flat), picture=picture)


def _bits(words: Array, size: int, axis: int) -> Array:
    """Return the `size` low bits of each word as floats, along a new axis, which is -1 or -2."""
    shifts = np.arange(size, dtype=np.uint32).reshape(size, *[1] * (-axis - 1))
    return (jnp.expand_dims(words, axis) >> shifts & 1).astype(jnp.int32).astype(jnp.float32)


def _bit_planes(words: Array, size: int) -> Array:
    """Return `[N, size * tiles]` floats: every tile's first bit, then its second, and so on."""

    def from_copies() -> Array:  # a CPU copies rows, and masks long ones, with vector instructions
        copies = jax.lax.optimization_barrier(jnp.concatenate([words] * size, axis=1))
        masks = np.repeat(np.uint32(1) << np.arange(size, dtype=np.uint32), words.shape[1])
        return (copies & masks != 0).astype(jnp.float32)

    return by_platform(from_copies, lambda: _bits(words, size, -2).reshape(len(words), -1))


def flat_inputs(obs: Features | Obs) -> list[Array]:
    """Widen a batch into the inputs of an MLP.

    Args:
        obs: `Features`, or observations of any kind, with one batch axis of size `N`.

    Returns:
        A `float32[N, size]` array for the scalars, for each word of the tiles and for the picture,
            of those that there are. They come apart because joining them is slow on a CPU.
    """
    features = obs if isinstance(obs, Features) else jax.vmap(undecoded)(obs)
    parts = [features.scalars]
    if features.layout is not None:
        words = zip(features.tiles, features.layout.word_sizes, strict=True)
        parts += [_bit_planes(word, size) for word, size in words if size]
    if features.picture is not None:
        parts.append(features.picture / 255)
    return [part.reshape(len(part), -1) for part in parts if part.size]


def flat_vector(features: Features) -> Array:
    """Widen a batch into one array, for a network that has no attention over the bearings.

    Args:
        features: Features with one batch axis of size `N`.

    Returns:
        `float32[N, size]`: the `flat_inputs`, and then the way to each kind of tile.
    """
    parts = flat_inputs(features)
    if features.offsets is not None:
        parts.append(ways(features.offsets))
    return jnp.hstack([part.reshape(len(part), -1) for part in parts])


def tile_planes(features: Features) -> list[Array]:
    """Widen the tiles of a batch into the inputs of a convolution.

    Args:
        features: Features that have a `layout`, with one batch axis of size `N`.

    Returns:
        A `float32[N, height, width, bits]` array of zeros and ones for each word of the tiles.
    """
    assert features.layout is not None
    grid, sizes = features.layout.grid, features.layout.word_sizes
    words = zip(features.tiles, sizes, strict=True)
    return [_bits(word, size, -1).reshape(len(word), *grid, size) for word, size in words]


def picture_cells(picture: Array) -> Array:
    """Cut pictures into the square cells that each show one tile.

    Args:
        picture: `uint8[N, height, width, 3]`. Pixels beyond the last whole cell are dropped.

    Returns:
        `float32[N, rows, columns, values]`, each cell's pixels in one vector, scaled to lie near 0.
    """
    count, height, width, _ = picture.shape
    rows, columns = height // PIXEL_CELL, width // PIXEL_CELL
    cut = picture[:, : rows * PIXEL_CELL, : columns * PIXEL_CELL]
    cut = cut.reshape(count, rows, PIXEL_CELL, columns, -1).swapaxes(2, 3)
    return cut.reshape(count, rows, columns, -1) / 128 - 0.75
