"""Flax's dense layer, with a backward pass that suits XLA on a CPU."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from factoriax.engine import by_platform

_NARROW = 64  # outputs, below which a CPU is faster with them as the rows of the gradient


class Dense(nn.Module):
    """It has the name, the weights and the values of `nn.Dense`."""

    features: int
    dtype: str
    gain: float  # of its first weights, which are orthogonal
    use_bias: bool = True

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        shape = inputs.shape[-1], self.features
        kernel = self.param("kernel", nn.initializers.orthogonal(self.gain), shape, jnp.float32)
        bias = None
        if self.use_bias:
            bias = self.param("bias", nn.initializers.zeros, shape[1:], jnp.float32)
        given = jax.tree.map(lambda array: array.astype(self.dtype), (inputs, kernel, bias))
        return _affine(*given)


def _plain(inputs: Array, kernel: Array, bias: Array | None) -> Array:
    return inputs @ kernel if bias is None else inputs @ kernel + bias


_affine = jax.custom_vjp(_plain)


def _forward(inputs: Array, kernel: Array, bias: Array | None) -> tuple[Array, tuple]:
    return _plain(inputs, kernel, bias), (inputs, kernel, bias)


def _backward(given: tuple, change: Array) -> tuple[Array, Array, Array | None]:
    inputs, kernel, bias = given
    rows, changes = (jax.lax.collapse(array, 0, -1) for array in (inputs, change))

    def on_a_cpu() -> tuple[Array, Array]:
        summed = jnp.ones(len(changes), changes.dtype) @ changes
        if kernel.shape[1] >= min(_NARROW, len(kernel)):
            return rows.T @ changes, summed
        return jax.lax.optimization_barrier(changes.T @ rows).T, summed

    of_kernel, of_bias = by_platform(on_a_cpu, lambda: (rows.T @ changes, changes.sum(axis=0)))
    return change @ kernel.T, of_kernel, None if bias is None else of_bias


_affine.defvjp(_forward, _backward)
