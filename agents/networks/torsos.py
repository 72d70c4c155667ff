"""The layers between features and the heads."""

from collections.abc import Callable

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.agents.networks.bearings import ways
from factoriax.agents.networks.convolution import convolve
from factoriax.agents.networks.decoding import Decoder, Features
from factoriax.agents.settings import AgentConfig
from factoriax.engine.picture import PIXEL_CELL


def dense(size: int, config: AgentConfig, gain: float = 2**0.5, use_bias: bool = True) -> nn.Dense:
    init = nn.initializers.orthogonal(gain)
    return nn.Dense(size, dtype=jnp.dtype(config.dtype), kernel_init=init, use_bias=use_bias)


def _bits(words: Array, size: int, axis: int) -> Array:
    """The low bits of each word along a new axis, which is -1 or -2."""
    shifts = np.arange(size, dtype=np.uint32).reshape(size, *[1] * (-axis - 1))
    return (jnp.expand_dims(words, axis) >> shifts & 1).astype(jnp.int32).astype(jnp.float32)


def flat_inputs(features: Features, decoder: Decoder | None) -> list[Array]:
    """The features as `float32[N, size]` parts."""
    parts = [features.scalars]
    if decoder is not None:
        parts += [_bits(w, n, -2) for w, n in zip(features.tiles, decoder.word_sizes, strict=True)]
    if features.picture is not None:
        parts.append(features.picture / 255)
    return [part.reshape(len(part), -1) for part in parts if part.size]


def first_layer(parts: list[Array], size: int, config: AgentConfig) -> Array:
    """A product for each part saves joining them; the gain keeps their sum at one layer's scale."""
    gain = (2 / len(parts)) ** 0.5
    terms = [dense(size, config, gain, use_bias=i == 0)(part) for i, part in enumerate(parts)]
    return sum(terms[1:], terms[0])


def _cells(picture: Array) -> Array:
    """A picture cut into its square cells: `[N, rows, columns, pixels of one cell]`."""
    count, height, width, _ = picture.shape
    rows, columns = height // PIXEL_CELL, width // PIXEL_CELL
    cut = picture[:, : rows * PIXEL_CELL, : columns * PIXEL_CELL]
    cut = cut.reshape(count, rows, PIXEL_CELL, columns, -1).swapaxes(2, 3)
    return cut.reshape(count, rows, columns, -1) / 128 - 0.75


class Torso(nn.Module):
    """An MLP, behind convolutions if `config.torso` is `cnn`. Takes one batch axis."""

    config: AgentConfig
    decoder: Decoder | None

    @nn.compact
    def __call__(self, features: Features, first: Array | None) -> Array:
        """`first` is the first layer before its activation, where the caller has worked it out."""
        config = self.config
        activate = {"relu": nn.relu, "tanh": nn.tanh}[config.activation]
        if config.torso == "cnn":
            first = first_layer(self._convolve(features, activate), config.hidden[0], config)
        elif first is None:
            first = first_layer(flat_inputs(features, self.decoder), config.hidden[0], config)
        hidden = activate(first)
        for index, size in enumerate(config.hidden[1:], start=2):
            total = dense(size, config)(hidden)
            if features.offsets is not None and index == len(config.hidden):
                total += dense(size, config, use_bias=False)(self._attend(hidden, features.offsets))
            hidden = activate(total)
        return hidden

    def _attend(self, hidden: Array, offsets: Array) -> Array:
        """Each head picks a kind of tile, by taste and by distance, and passes on the way to it."""
        heads, kinds = self.config.attention, offsets.shape[-1]
        taste = dense(heads * kinds, self.config, 0.1)(hidden).reshape(-1, heads, kinds)
        # The cost of each tile of distance starts at 0.14. The factor lets it grow in a short run.
        cost = jnp.exp(3 * self.param("distance_cost", nn.initializers.zeros, (heads, 1)) - 2)
        distance = jnp.abs(offsets).sum(axis=1, keepdims=True)
        scores = jnp.where(distance > 0, taste - cost * distance, -1e9)
        chosen = nn.softmax(scores)[:, :, None] * ways(offsets)[:, None]
        return chosen.sum(axis=-1).reshape(len(hidden), -1)

    def _convolve(self, features: Features, activate: Callable[[Array], Array]) -> list[Array]:
        config, decoder = self.config, self.decoder
        channels, player = config.channels, None
        if decoder is None:
            assert features.picture is not None
            image = activate(dense(channels[0], config)(_cells(features.picture)))
            channels = channels[1:]
        else:
            words = zip(features.tiles, decoder.word_sizes, strict=True)
            planes = [_bits(w, n, -1).reshape(len(w), *decoder.grid, n) for w, n in words]
            image = jnp.concatenate(planes, axis=-1)
            player = planes[0][..., -1:] if decoder.marks_player else None
        for index, size in enumerate(channels):
            shape, dtype = (3, 3, image.shape[-1], size), config.dtype
            kernel = self.param(f"kernel{index}", nn.initializers.orthogonal(2**0.5), shape)
            bias = self.param(f"bias{index}", nn.initializers.zeros, (size,))
            image = activate(convolve(image.astype(dtype), kernel.astype(dtype)) + bias)
        parts = [image.reshape(len(image), -1), features.scalars]
        if player is not None:  # what surrounds the player reads the same wherever that is
            parts.append((image * player).sum(axis=(1, 2)))
        return [part for part in parts if part.size]
