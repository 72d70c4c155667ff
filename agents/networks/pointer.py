"""A network that points at the tiles beside a blueprint's loose end."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from factoriax.features import NUM_CHOICES, OPTIONS, port_inputs
from factoriax.training import labelled

from .network import Network
from .torsos import Torso


def _pooled(hidden: Array) -> Array:
    """Sum the four ports of `[4 * N, n]` into `[N, n]`, at the scale of one."""
    first, *others = (hidden.reshape(-1, 4, hidden.shape[-1])[:, port] for port in range(4))
    return sum(others, first) / 2


class Pointer(Network):
    """One MLP reads every port, and each then hears of the other three.

    Its hidden layers have a row for each port, which also hears of the map and the memory.
    """

    def _torso(self, tower: str, obs: Any, first: Array | None) -> dict[str, Array]:
        layers, width = self.layers, self.layers.hidden[0]
        parts = [part.reshape(4 * len(part), -1) for part in port_inputs(obs)]
        total = layers.first(parts, width, tower)
        if obs.whole_map is not None:  # it is not turned as the ports are, so each has its weights
            overview = labelled(f"{tower}torso", Torso(layers))(obs.whole_map, None)
            total += layers.dense(f"{tower}map", 4 * width, 0.5, False)(overview).reshape(-1, width)
        hidden = layers.activate(f"{tower}first", total)
        for index, size in enumerate(layers.hidden[1:], 1):
            own = layers.dense(f"{tower}hidden{index}", size)(hidden)
            context = layers.dense(f"{tower}context{index}", size, 0.5, False)(_pooled(hidden))
            hidden = layers.activate(f"{tower}hidden{index}", own + context.repeat(4, axis=0))
        return {"features": hidden}

    def _with_memory(self, tower: str, state: Any, hidden: Array, ended: Array) -> Any:
        state, recalled = self._recall(tower, state, _pooled(hidden), ended)
        shift = self.layers.dense(f"{tower}recalled", hidden.shape[-1], 0.5, False)(recalled)
        return state, self.layers.activate(f"{tower}recalled", hidden + shift.repeat(4, axis=0))

    def _head(self, name: str, size: int, gain: float, hidden: Array) -> Array:
        if size != NUM_CHOICES:
            return super()._head(name, size, gain, _pooled(hidden))
        stop = super()._head(name, 1, gain, _pooled(hidden))
        pieces = self.layers.dense(f"{name}_ports", OPTIONS, gain)(hidden)
        return jnp.hstack([pieces.reshape(len(stop), -1), stop])
