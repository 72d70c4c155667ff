"""A network that points at the tiles beside a blueprint's loose end."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from factoriax.features import NUM_CHOICES, OPTIONS, Ports, port_inputs

from .layers import Layers


class Pointer(nn.Module):
    """Called as `Network` is. One MLP reads every port, and each then hears of the other three."""

    layers: Layers
    heads: tuple[tuple[str, tuple[int, float]], ...]

    @nn.nowrap
    def initial_carry(self, batch: int) -> tuple[Any, ...]:
        return ()

    @nn.compact
    def __call__(self, carry: Any, ports: Ports, ended: Array) -> tuple[Any, dict[str, Array]]:
        layers, count = self.layers, ended.size
        ports = jax.tree.map(lambda leaf: leaf.reshape(count, *leaf.shape[2:]), ports)
        parts = [part.reshape(4 * count, -1) for part in port_inputs(ports)]
        hidden = layers.activate("first", layers.first(parts, layers.hidden[0]))

        def pooled(hidden: Array) -> Array:
            first, *others = (hidden.reshape(count, 4, -1)[:, port] for port in range(4))
            return sum(others, first) / 2

        for index, size in enumerate(layers.hidden[1:], 1):
            own = layers.dense(f"hidden{index}", size)(hidden).reshape(count, 4, size)
            context = layers.dense(f"context{index}", size, 0.5, bias=False)(pooled(hidden))
            hidden = layers.activate(f"hidden{index}", own + context[:, None]).reshape(-1, size)

        outputs = {}
        for name, (size, gain) in self.heads:
            of_ports = size == NUM_CHOICES
            found = layers.dense(f"{name}_head", 1 if of_ports else size, gain)(pooled(hidden))
            if of_ports:
                each = layers.dense(f"{name}_ports", OPTIONS, gain)(hidden)
                found = jnp.hstack([each.reshape(count, -1), found])
            outputs[name] = found.reshape(*ended.shape, size).astype(jnp.float32)
        return carry, outputs
