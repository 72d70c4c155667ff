"""A whole network. Its carry is empty unless it has memory."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from factoriax.features import Features, flat_inputs
from factoriax.training import Carry, Obs, labelled

from .layers import Layers
from .torsos import Torso

if TYPE_CHECKING:
    from ..encoders import Encoder


class _Memory(nn.Module):
    """One step of a GRU, which forgets where an episode has just ended."""

    size: int
    dtype: str
    keeps_long: bool  # whether its gates begin with the `keeping_bias`

    @nn.compact
    def __call__(self, state: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        hidden, ended = inputs
        gate = self._biased_gate if self.keeps_long else nn.sigmoid
        state, output = nn.GRUCell(self.size, gate, dtype=self.dtype)(state, hidden)
        return jnp.where(ended[:, None], 0, state).astype(jnp.float32), output

    @nn.nowrap
    def _biased_gate(self, sums: Array) -> Array:
        from .gates import keeping_bias

        return nn.sigmoid(sums + keeping_bias(self.size).astype(sums.dtype))


class Network(nn.Module):
    """A torso, any memory, and a linear head for each output.

    A *tower* is one torso with its memory. There is one in all, or one for each head.

    Attributes:
        layers: The agent's settings for the network.
        encoder: The agent's encoder, which gives a user's network its input and maps its logits.
        heads: Each head's name, with its size and the scale of its first weights.
        shared: Whether all the heads read one tower.
    """

    layers: Layers
    encoder: "Encoder"
    heads: tuple[tuple[str, tuple[int, float]], ...]
    shared: bool

    @property
    def _towers(self) -> list[str]:
        """For each tower, the prefix of its layers' labels."""
        return [""] if self.shared else [f"{name}_" for name, _ in self.heads]

    @nn.nowrap
    def initial_carry(self, batch: int) -> tuple[Carry, ...]:
        """Return each tower's blank memory, as `[batch, ...]`. With no memory it is empty."""
        size, core = self.layers.memory, self.layers.core
        if core is not None:
            from . import plugins

            return tuple(plugins.initial_carry(core, batch) for _ in self._towers)
        return tuple(jnp.zeros((batch, size), jnp.float32) for _ in self._towers if size)

    @nn.compact
    def __call__(self, carry: Carry, obs: Obs, ended: Array) -> tuple[Carry, dict[str, Array]]:
        """Run over sequences of steps.

        Args:
            carry: Each tower's memory before the first step, as `[B, ...]`.
            obs: The encoded observations, as `[T, B, ...]`.
            ended: `bool[T, B]`, true at an episode's last step, after which the memory is cleared.

        Returns:
            The memory after the last step, and each head's `float32[T, B, size]` outputs by name.
        """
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

    def _torso(self, tower: str, obs: Obs, first: Array | None) -> dict[str, Array]:
        """Return the `features`, and the outputs of any heads that a user's network gives."""
        layers, name = self.layers, f"{tower}network"
        if layers.network is None:
            return {"features": labelled(f"{tower}torso", Torso(layers))(obs, first)}
        from . import plugins

        sizes = {head: size for head, (size, _) in self.heads}
        served = [head for head in sizes if tower in ("", f"{head}_")]
        found = plugins.outputs(layers, name, obs, self.encoder, sizes, served)
        return {k: layers.normalise(name, v) if k == "features" else v for k, v in found.items()}

    def _with_memory(
        self, tower: str, state: Carry, hidden: Array, ended: Array
    ) -> tuple[Carry, Array]:
        """Return the tower's next memory, and its features with what it recalls beside them."""
        state, recalled = self._recall(tower, state, hidden, ended)
        return state, jnp.concatenate([hidden, recalled], axis=-1)

    def _head(self, name: str, size: int, gain: float, hidden: Array) -> Array:
        return self.layers.dense(f"{name}_head", size, gain)(hidden)

    def _first(self, obs: Obs) -> Sequence[Array | None]:
        """Return each tower's first layer before its activation, or None to leave it to the tower.

        Separate MLPs read the same inputs, so one product serves them all, which is faster.
        """
        layers, count = self.layers, len(self._towers)
        are_mlps = layers.torso == "mlp" and layers.network is None and isinstance(obs, Features)
        if count == 1 or not are_mlps:
            return [None] * count
        return jnp.split(layers.first(flat_inputs(obs), count * layers.hidden[0]), count, axis=-1)

    def _recall(self, tower: str, state: Carry, hidden: Array, ended: Array) -> tuple[Carry, Array]:
        """Return the tower's next memory, and what it recalls at each of the `T * B` steps."""
        layers = self.layers
        if layers.gated_recall:  # a torso's features soon grow, and would saturate the memory
            hidden = nn.LayerNorm(dtype=layers.dtype, name=f"{tower}recall_norm")(hidden)
        sequence = hidden.reshape(*ended.shape, -1)
        if layers.core is not None:
            from . import plugins

            state, recalled = plugins.recall(layers.core, f"{tower}core", state, sequence, ended)
        else:
            scan = nn.scan(_Memory, variable_broadcast="params", split_rngs={"params": False})
            gru = scan(layers.memory, layers.dtype, keeps_long=layers.gated_recall)
            gru = labelled(f"{tower}memory", gru, GRUCell_0="gru")
            state, recalled = gru(state, (sequence, ended))
        recalled = recalled.reshape(ended.size, -1)
        if layers.gated_recall:  # a linear head alone could only add the past to the present
            recalled *= layers.dense(f"{tower}recall_gate", recalled.shape[-1], 1.0)(hidden)
        return state, recalled
