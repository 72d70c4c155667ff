"""A whole network. Its carry is empty unless it has memory."""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from factoriax.features import flat_inputs
from factoriax.training import labelled

from . import own
from .layers import Layers
from .torsos import Torso


class _Memory(nn.Module):
    """One step of a GRU, which forgets where an episode has just ended."""

    size: int
    dtype: str

    @nn.compact
    def __call__(self, state: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        hidden, ended = inputs
        state, output = nn.GRUCell(self.size, dtype=self.dtype)(state, hidden)
        return jnp.where(ended[:, None], 0, state).astype(jnp.float32), output


class Network(nn.Module):
    layers: Layers
    heads: tuple[tuple[str, tuple[int, float]], ...]  # each one's name, size and first scale
    shared: bool  # else each head has a torso and a memory of its own

    @property
    def _towers(self) -> list[str]:
        """What the names of each one's parts begin with."""
        return [""] if self.shared else [f"{name}_" for name, _ in self.heads]

    @nn.nowrap
    def initial_carry(self, batch: int) -> tuple[Any, ...]:
        size, core = self.layers.memory, self.layers.core
        if core is not None:
            return tuple(own.initial_carry(core, batch) for _ in self._towers)
        return tuple(jnp.zeros((batch, size), jnp.float32) for _ in self._towers if size)

    @nn.compact
    def __call__(self, carry: Any, obs: Any, ended: Array) -> tuple[Any, dict[str, Array]]:
        """Each head's outputs for `[T, B]` steps. `ended` marks the last step of an episode."""
        layers, (steps, batch) = self.layers, ended.shape
        obs = jax.tree.map(lambda leaf: leaf.reshape(steps * batch, *leaf.shape[2:]), obs)
        towers, states = [], []
        for index, (tower, first) in enumerate(zip(self._towers, self._first(obs), strict=True)):
            if layers.network is None:
                hidden = labelled(f"{tower}torso", Torso(layers))(obs, first)
            else:
                hidden = own.features(layers.network, f"{tower}network", obs)
                hidden = layers.normalise(f"{tower}network", hidden)
            if layers.memory or layers.core is not None:
                sequence = hidden.reshape(steps, batch, -1)
                state, recalled = self._recall(tower, carry[index], sequence, ended)
                hidden = jnp.concatenate([hidden, recalled.reshape(steps * batch, -1)], axis=-1)
                states.append(state)
            towers.append(hidden)
        outputs = {
            name: layers.dense(f"{name}_head", size, gain)(towers[index % len(towers)])
            for index, (name, (size, gain)) in enumerate(self.heads)
        }
        shaped = {k: v.reshape(steps, batch, -1).astype(jnp.float32) for k, v in outputs.items()}
        return tuple(states), shaped

    def _first(self, obs: Any) -> Sequence[Array | None]:
        """For each tower. MLPs read the same inputs, so one product serves them all, and faster."""
        layers, count = self.layers, len(self._towers)
        if count == 1 or layers.torso != "mlp" or layers.network is not None:
            return [None] * count
        return jnp.split(layers.first(flat_inputs(obs), count * layers.hidden[0]), count, axis=-1)

    def _recall(self, tower: str, state: Any, hidden: Array, ended: Array) -> tuple[Any, Array]:
        layers = self.layers
        if layers.core is not None:
            return own.recall(layers.core, f"{tower}core", state, hidden, ended)
        scan = nn.scan(_Memory, variable_broadcast="params", split_rngs={"params": False})
        gru = labelled(f"{tower}memory", scan(layers.memory, layers.dtype), GRUCell_0="gru")
        state, recalled = gru(state, (hidden, ended))
        return state, recalled
