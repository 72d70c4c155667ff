"""A network that points at the tiles beside a blueprint's loose end."""

import jax.numpy as jnp
from jax import Array

from factoriax.features import NUM_CHOICES, OPTIONS, Features, Layout, Ports, port_inputs
from factoriax.training import Carry, labelled

from .network import Network
from .torsos import Torso


def _pooled(hidden: Array) -> Array:
    """Sum the four ports of `[4 * N, n]` into `[N, n]`, at the scale of one."""
    first, *others = (hidden.reshape(-1, 4, hidden.shape[-1])[:, port] for port in range(4))
    return sum(others, first) / 2


class Pointer(Network):
    """The network for a blueprint's `Ports`, which gives logits for the pieces on each port.

    One MLP reads each of the four ports, so its hidden layers have a row for every port. Each layer
    also gets the sum over the ports, and the first gets the whole map if that is shown. Values, the
    choice to stop and any memory read that sum too. It has the attributes of `Network`.
    """

    def _torso(self, tower: str, obs: Ports, first: Array | None) -> dict[str, Array]:
        layers, width = self.layers, self.layers.hidden[0]
        parts = [part.reshape(4 * len(part), -1) for part in port_inputs(obs)]
        total = layers.first(parts, width, tower)
        if obs.whole_map is not None:  # it is not turned as the ports are, so each has its weights
            layout = Layout(obs.whole_map.grid, obs.whole_map.word_sizes, marks_player=True)
            features = Features(obs.whole_map.scalars, obs.whole_map.tiles, layout=layout)
            overview = labelled(f"{tower}torso", Torso(layers))(features, None)
            total += layers.dense(f"{tower}map", 4 * width, 0.5, False)(overview).reshape(-1, width)

        def context(index: int, hidden: Array, size: int) -> Array:
            shared = layers.dense(f"{tower}context{index}", size, 0.5, False)(_pooled(hidden))
            return shared.repeat(4, axis=0)

        if layers.torso == "residual":
            from .residual import residual_blocks

            return {"features": residual_blocks(layers, total, context, tower)}
        hidden = layers.activate(f"{tower}first", total)
        for index, size in enumerate(layers.hidden[1:], 1):
            alone = layers.dense(f"{tower}hidden{index}", size)(hidden)
            hidden = layers.activate(f"{tower}hidden{index}", alone + context(index, hidden, size))
        return {"features": hidden}

    def _with_memory(
        self, tower: str, state: Carry, hidden: Array, ended: Array
    ) -> tuple[Carry, Array]:
        state, recalled = self._recall(tower, state, _pooled(hidden), ended)
        shift = self.layers.dense(f"{tower}recalled", hidden.shape[-1], 0.5, False)(recalled)
        return state, self.layers.activate(f"{tower}recalled", hidden + shift.repeat(4, axis=0))

    def _head(self, name: str, size: int, gain: float, hidden: Array) -> Array:
        if size != NUM_CHOICES:
            return super()._head(name, size, gain, _pooled(hidden))
        stop = super()._head(name, 1, gain, _pooled(hidden))
        pieces = self.layers.dense(f"{name}_ports", OPTIONS, gain)(hidden)
        return jnp.hstack([pieces.reshape(len(stop), -1), stop])
