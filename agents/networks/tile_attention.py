"""Attention over the tiles of a view. No weight depends on their number, so any map size fits."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.errors import InputError
from factoriax.features import Features, tile_planes, ways

from .layers import Layers

_QUERY_SIZE = 64


class TileAttention(nn.Module):
    """Each head asks, from the player's scalars, for some contents. It weighs every tile by how
    well that matches and how near it is, and passes on what is there and the way to it.
    """

    layers: Layers

    @nn.compact
    def __call__(self, features: Features) -> Array:
        layers, heads, layout = self.layers, self.layers.attention, features.layout
        if layout is None or not heads:
            raise InputError(
                "agent.torso=attention needs agent.attention above 0, and a built-in observation "
                "with agent.decode=true."
            )
        planes, count = tile_planes(features), len(features.scalars)
        tiles = jnp.concatenate(planes, axis=-1).reshape(count, np.prod(layout.grid), -1)
        places = np.indices(layout.grid, np.float32)[::-1].reshape(2, -1)
        player = places.mean(axis=1)[None]  # the middle, unless a plane marks it
        if layout.marks_player:
            player = planes[0][..., -1].reshape(count, -1) @ places.T
        offsets = places - player[..., None]

        asking = layers.activate("query", layers.dense("query", _QUERY_SIZE)(features.scalars))
        wanted = layers.dense("wanted", heads * tiles.shape[-1])(asking).reshape(count, heads, -1)
        # The factors let a head grow sharp in a short run. The cost of a tile starts at 0.37.
        cost = jnp.exp(3 * self.param("distance_cost", nn.initializers.zeros, (heads, 1)) - 1)
        distance = jnp.abs(offsets).sum(axis=1, keepdims=True)
        weights = nn.softmax(4 * jnp.einsum("nhc,ntc->nht", wanted, tiles) - cost * distance)
        way = jnp.broadcast_to(ways(offsets), (count, 12, tiles.shape[1]))
        read = jnp.einsum("nht,ntc->nhc", weights, tiles), jnp.einsum("nht,nct->nhc", weights, way)
        return jnp.concatenate(read, axis=-1).reshape(count, -1)
