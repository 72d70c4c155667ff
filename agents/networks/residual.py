"""A residual, normalised MLP, after SimBa (Lee et al., 2024)."""

from collections.abc import Callable

import flax.linen as nn
from jax import Array

from .layers import Layers

_TUNED_WIDTH = 128  # of the layers on which the default learning rates were tuned

# From a block's number, its normalised input and its size, to what joins its hidden sums, or None.
SideInput = Callable[[int, Array, int], Array | None]


def residual_blocks(
    layers: Layers, stream: Array, side_input: SideInput, prefix: str = ""
) -> Array:
    """Return the `[N, hidden[0]]` features that the blocks make of the first layer's sums.

    Each later entry of `layers.hidden` is a block with that many hidden units. It reads the stream
    through a layer norm and adds to it, so the path from the inputs to the last norm stays linear.
    It must be called inside a compact method.
    """
    width = stream.shape[-1]

    def normalised(label: str, x: Array) -> Array:
        return _damping(width) * nn.LayerNorm(dtype=layers.dtype, name=f"{label}_norm")(x)

    for index, size in enumerate(layers.hidden[1:], start=1):
        label = f"{prefix}block{index}"
        inputs = normalised(label, stream)
        total = layers.dense(f"{label}_hidden", size, 2**0.5 / _damping(width))(inputs)
        if (side := side_input(index, inputs, size)) is not None:
            total += side
        hidden = _damping(size) * layers.nonlinearity(total)
        stream += layers.dense(f"{label}_out", width, 0.5 / _damping(size))(hidden)
    return normalised(f"{prefix}last", stream)


def _damping(inputs: int) -> float:
    """Return the factor for the inputs of a layer that has this many.

    Adam moves each weight by about the learning rate, so a layer's outputs move in proportion to
    the number of its inputs. Shrinking those, and enlarging the first weights to match, lets one
    rate suit every width.
    """
    return min(1, _TUNED_WIDTH / inputs)
