"""The settings of a network, and the layers that its parts share."""

import dataclasses

import flax.linen as nn
from jax import Array

from factoriax.training import labelled

from .dense import Dense, summed


@dataclasses.dataclass(frozen=True)
class Layers:
    """The `agent.*` settings of these names. Its methods are for use inside a compact module."""

    network: nn.Module | None
    torso: str
    hidden: tuple[int, ...]
    channels: tuple[int, ...]
    attention: int
    memory: int
    core: nn.Module | None
    has_memory: bool
    activation: str
    layer_norm: bool
    dtype: str

    def dense(self, label: str, size: int, gain: float = 2**0.5, bias: bool = True) -> Dense:
        return labelled(label, Dense(size, self.dtype, gain, bias))

    def first(self, parts: list[Array], size: int, prefix: str = "") -> Array:
        """Each part has weights of its own, and the gain keeps their sum at the scale of one."""
        gain = (2 / len(parts)) ** 0.5
        each = [self.dense(f"{prefix}input{i}", size, gain, i == 0) for i in range(len(parts))]
        return summed(each, parts)

    def normalise(self, label: str, x: Array) -> Array:
        return nn.LayerNorm(dtype=self.dtype, name=f"{label}_norm")(x) if self.layer_norm else x

    def activate(self, label: str, x: Array) -> Array:
        return {"relu": nn.relu, "tanh": nn.tanh}[self.activation](self.normalise(label, x))
