"""The settings of a network, and the layers that its parts share."""

import dataclasses

import flax.linen as nn
from jax import Array

from factoriax.training import labelled

from .dense import Dense, summed


@dataclasses.dataclass(frozen=True)
class Layers:
    """An agent's settings for its network, and the layers that are made from them.

    Each attribute is the one of that name that `Agent` explains. The methods make Flax modules, so
    they must be called inside a compact method.
    """

    network: nn.Module | None
    torso: str
    hidden: tuple[int, ...]
    channels: tuple[int, ...]
    attention: int
    memory: int
    core: nn.Module | None
    gated_recall: bool
    has_memory: bool
    activation: str
    layer_norm: bool
    dtype: str

    def dense(self, label: str, size: int, gain: float = 2**0.5, bias: bool = True) -> Dense:
        """Return a dense layer with this label, and orthogonal first weights of this gain."""
        return labelled(label, Dense(size, self.dtype, gain, bias))

    def first(self, parts: list[Array], size: int, prefix: str = "") -> Array:
        """Return the first layer's `[N, size]` sums, from inputs that come in `[N, n]` parts.

        Each part has weights of its own, and their gain keeps the sum at the scale of one part.
        """
        gain = (2 / len(parts)) ** 0.5
        each = [self.dense(f"{prefix}input{i}", size, gain, i == 0) for i in range(len(parts))]
        return summed(each, parts)

    def normalise(self, label: str, x: Array) -> Array:
        """Return `x` after a layer norm, if the agent has `layer_norm`, and else as it is."""
        return nn.LayerNorm(dtype=self.dtype, name=f"{label}_norm")(x) if self.layer_norm else x

    def activate(self, label: str, x: Array) -> Array:
        """Return `x` after any layer norm and the agent's activation."""
        return self.nonlinearity(self.normalise(label, x))

    def nonlinearity(self, x: Array) -> Array:
        """Return `x` after the agent's activation alone."""
        return {"relu": nn.relu, "tanh": nn.tanh}[self.activation](x)
