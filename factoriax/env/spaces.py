"""The shapes and bounds of actions, observations and rewards."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike


@dataclasses.dataclass(frozen=True)
class Discrete:
    n: int
    shape: tuple[int, ...] = ()
    dtype: DTypeLike = np.int32

    def sample(self, key: Array) -> Array:
        return jax.random.randint(key, self.shape, 0, self.n, self.dtype)

    def contains(self, value: ArrayLike) -> Array:
        return jnp.all((jnp.asarray(value) >= 0) & (jnp.asarray(value) < self.n))


@dataclasses.dataclass(frozen=True)
class Box:
    low: float
    high: float
    shape: tuple[int, ...] = ()
    dtype: DTypeLike = np.float32

    def contains(self, value: ArrayLike) -> Array:
        value = jnp.asarray(value)
        return jnp.all((value >= self.low) & (value <= self.high)) & (value.shape == self.shape)
