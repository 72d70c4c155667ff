"""The layers between features and the heads."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from factoriax.engine import unfused
from factoriax.errors import InputError
from factoriax.features import Features, flat_inputs, picture_cells, tile_planes, ways

from .layers import Layers


class Torso(nn.Module):
    """The MLP that `layers.torso` names: plain, residual, or behind convolutions or attention."""

    layers: Layers

    @nn.compact
    def __call__(self, features: Features, first: Array | None) -> Array:
        """Return `[N, hidden[-1]]` features for a batch.

        `first` is the first layer before its activation, if the caller has already worked that out.
        """
        layers = self.layers
        if first is None:
            first = layers.first(self._inputs(features), layers.hidden[0])

        def way(index: int, hidden: Array, size: int) -> Array | None:
            """Return what the attention adds to a later layer's sums. Only the last one gets it."""
            if features.offsets is None or index < len(layers.hidden) - 1:
                return None
            return layers.dense("way", size, bias=False)(self._attend(hidden, features.offsets))

        if layers.torso == "residual":
            from .residual import residual_blocks

            return residual_blocks(layers, first, way)
        hidden = layers.activate("hidden1", first)
        for index, size in enumerate(layers.hidden[1:], start=1):
            total = layers.dense(f"hidden{index + 1}", size)(hidden)
            if (attended := way(index, hidden, size)) is not None:
                total += attended
            hidden = layers.activate(f"hidden{index + 1}", total)
        return hidden

    def _inputs(self, features: Features) -> list[Array]:
        if self.layers.torso == "cnn":
            return self._convolve(features)
        if self.layers.torso == "attention":
            from .tile_attention import TileAttention

            return [features.scalars, TileAttention(self.layers, name="tiles")(features)]
        return flat_inputs(features)

    def _attend(self, hidden: Array, offsets: Array) -> Array:
        """Each head picks a kind of tile, by score and distance, and passes on the way to it."""
        heads, kinds = self.layers.attention, offsets.shape[-1]
        by_kind = self.layers.dense("kind_scores", heads * kinds, 0.1)(hidden)
        # The cost of each tile of distance starts at 0.14. The factor lets it grow in a short run.
        cost = jnp.exp(3 * self.param("distance_cost", nn.initializers.zeros, (heads, 1)) - 2)
        distance = jnp.abs(offsets[:, :1]) + jnp.abs(offsets[:, 1:])
        scores = jnp.where(distance > 0, by_kind.reshape(-1, heads, kinds) - cost * distance, -1e9)
        each = nn.softmax(scores)[:, :, None] * unfused(ways(offsets))[:, None]
        chosen = each.sum(axis=-1)
        return chosen.reshape(len(hidden), -1)

    def _convolve(self, features: Features) -> list[Array]:
        from .convolution import convolve

        layers, channels, player = self.layers, self.layers.channels, None
        if features.layout is not None:
            planes = tile_planes(features)
            image = jnp.concatenate(planes, axis=-1)
            player = planes[0][..., -1:] if features.layout.marks_player else None
        elif features.picture is not None:
            cells = layers.dense("cells", channels[0])(picture_cells(features.picture))
            image, channels = layers.activate("cells", cells), channels[1:]
        else:
            raise InputError(
                "The CNN needs a picture, or a built-in observation with agent.decode=true."
            )
        for index, size in enumerate(channels):
            shape, dtype = (3, 3, image.shape[-1], size), layers.dtype
            kernel = self.param(f"kernel{index}", nn.initializers.orthogonal(2**0.5), shape)
            bias = self.param(f"bias{index}", nn.initializers.zeros, (size,))
            total = convolve(image.astype(dtype), kernel.astype(dtype)) + bias
            image = layers.activate(f"convolution{index}", total)
        parts = [image.reshape(len(image), -1), features.scalars]
        if player is not None:  # what surrounds the player reads the same wherever that is
            parts.append((image * player).sum(axis=(1, 2)))
        return [part for part in parts if part.size]
