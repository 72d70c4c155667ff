"""Flax's dense layer, with its products arranged to suit XLA on each platform."""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.engine import by_platform

Arrays = Sequence[Array]

_NARROW = 64  # outputs, below which a CPU is faster with them as the rows of the gradient


class Dense(nn.Module):
    """It has the name, the weights and the values of `nn.Dense`."""

    features: int
    dtype: str
    gain: float  # of its first weights, which are orthogonal
    use_bias: bool = True

    @nn.compact
    def weights(self, inputs: int) -> tuple[Array, Array | None]:
        """Return the kernel for so many inputs, and the bias, in the layer's type."""
        init, bias = nn.initializers.orthogonal(self.gain), None
        kernel = self.param("kernel", init, (inputs, self.features), jnp.float32)
        if self.use_bias:
            bias = self.param("bias", nn.initializers.zeros, (self.features,), jnp.float32)
        return kernel.astype(self.dtype), None if bias is None else bias.astype(self.dtype)

    def __call__(self, inputs: Array) -> Array:
        return summed([self], [inputs])


def summed(layers: Sequence[Dense], parts: Arrays) -> Array:
    """Return the sum of each layer's outputs for its part. Only the first may have a bias."""
    pairs = zip(layers, parts, strict=True)
    kernels, biases = zip(*(layer.weights(part.shape[-1]) for layer, part in pairs), strict=True)
    return _affine(tuple(part.astype(kernels[0].dtype) for part in parts), kernels, biases[0])


@jax.jit
def _plain(parts: Arrays, kernels: Arrays, bias: Array | None) -> Array:
    """A CPU saves joining the parts, and an accelerator saves launches by joining them."""

    def with_bias(product: Array) -> Array:
        return product if bias is None else product + bias

    def apart() -> Array:
        first, *others = map(jnp.matmul, parts, kernels)
        return sum(others, with_bias(first))

    def joined() -> Array:
        return with_bias(jnp.concatenate(parts, axis=-1) @ jnp.concatenate(kernels))

    return by_platform(apart, joined) if len(parts) > 1 else apart()


def _forward(*given: Any) -> tuple[Array, Any]:
    return _plain(*given), given


@jax.jit
def _backward(given: Any, change: Array) -> tuple[Arrays, Arrays, Array | None]:
    parts, kernels, bias = given
    changes, *rows = (jax.lax.collapse(array, 0, -1) for array in (change, *parts))

    def of_one(own: Array) -> Array:
        if changes.shape[1] >= min(_NARROW, own.shape[1]):
            return own.T @ changes
        return jax.lax.optimization_barrier(changes.T @ own).T

    def on_a_cpu() -> tuple[Arrays, Array]:
        # It sums down columns ten times as fast with a product as with a reduction.
        return list(map(of_one, rows)), jnp.ones(len(changes), changes.dtype) @ changes

    def on_an_accelerator() -> tuple[Arrays, Array]:
        ends = np.cumsum([len(kernel) for kernel in kernels[:-1]], dtype=int)
        return jnp.split(jnp.hstack(rows).T @ changes, ends), changes.sum(axis=0)

    of_kernels, of_bias = by_platform(on_a_cpu, on_an_accelerator)
    of_parts = tuple(change @ kernel.T for kernel in kernels)
    return of_parts, tuple(of_kernels), None if bias is None else of_bias


_affine = jax.custom_vjp(_plain)
_affine.defvjp(_forward, _backward)
