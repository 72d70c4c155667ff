"""A whole network. Its carry is empty unless it has memory."""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from factoriax.features import Features, flat_inputs
from factoriax.training import labelled

from ..encoders import Encoder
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
    encoder: Encoder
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
        obs = jax.tree.map(lambda leaf: leaf.reshape(ended.size, *leaf.shape[2:]), obs)
        towers, states = [], []
        for index, (tower, first) in enumerate(zip(self._towers, self._first(obs), strict=True)):
            found = self._torso(tower, obs, first)
            if self.layers.has_memory:
                state, found["features"] = self._with_memory(
                    tower, carry[index], found["features"], ended
                )
                states.append(state)
            towers.append(found)
        outputs = {}
        for index, (name, (size, gain)) in enumerate(self.heads):
            found = towers[index % len(towers)]
            rows = found[name] if name in found else self._head(name, size, gain, found["features"])
            outputs[name] = rows.reshape(*ended.shape, size).astype(jnp.float32)
        return tuple(states), outputs

    def _torso(self, tower: str, obs: Any, first: Array | None) -> dict[str, Array]:
        """Return the `features`, and the outputs of any heads that a user's network gives."""
        layers, name = self.layers, f"{tower}network"
        if layers.network is None:
            return {"features": labelled(f"{tower}torso", Torso(layers))(obs, first)}
        sizes = {head: size for head, (size, _) in self.heads}
        served = [head for head in sizes if tower in ("", f"{head}_")]
        found = own.outputs(layers, name, obs, self.encoder, sizes, served)
        return {k: layers.normalise(name, v) if k == "features" else v for k, v in found.items()}

    def _with_memory(self, tower: str, state: Any, hidden: Array, ended: Array) -> Any:
        state, recalled = self._recall(tower, state, hidden, ended)
        return state, jnp.concatenate([hidden, recalled], axis=-1)

    def _head(self, name: str, size: int, gain: float, hidden: Array) -> Array:
        return self.layers.dense(f"{name}_head", size, gain)(hidden)

    def _first(self, obs: Any) -> Sequence[Array | None]:
        """For each tower. MLPs read the same inputs, so one product serves them all, and faster."""
        layers, count = self.layers, len(self._towers)
        if count == 1 or layers.torso != "mlp" or not isinstance(obs, Features):
            return [None] * count
        return jnp.split(layers.first(flat_inputs(obs), count * layers.hidden[0]), count, axis=-1)

    def _recall(self, tower: str, state: Any, hidden: Array, ended: Array) -> tuple[Any, Array]:
        layers, sequence = self.layers, hidden.reshape(*ended.shape, -1)
        if layers.core is not None:
            state, recalled = own.recall(layers.core, f"{tower}core", state, sequence, ended)
        else:
            scan = nn.scan(_Memory, variable_broadcast="params", split_rngs={"params": False})
            gru = labelled(f"{tower}memory", scan(layers.memory, layers.dtype), GRUCell_0="gru")
            state, recalled = gru(state, (sequence, ended))
        return state, recalled.reshape(ended.size, -1)
