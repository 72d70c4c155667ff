"""The shapes and bounds of actions, observations and rewards."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

_INT32_MAX = 2**31 - 1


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

    def sample(self, key: Array) -> Array:
        """Uniform between finite bounds. Otherwise normal, folded back at a bound."""
        if not jnp.issubdtype(self.dtype, jnp.floating):
            low, high = max(self.low, -_INT32_MAX), min(self.high + 1, _INT32_MAX)
            return jax.random.randint(key, self.shape, low, high, jnp.int32).astype(self.dtype)
        if math.isfinite(self.high - self.low):
            return jax.random.uniform(key, self.shape, self.dtype, self.low, self.high)
        noise = jax.random.normal(key, self.shape, self.dtype)
        if math.isfinite(self.low):
            return self.low + abs(noise)
        return self.high - abs(noise) if math.isfinite(self.high) else noise

    def contains(self, value: ArrayLike) -> Array:
        value = jnp.asarray(value)
        within = (value >= float(self.low)) & (value <= float(self.high))
        return jnp.all(within) & (value.shape == self.shape)


@dataclasses.dataclass(frozen=True)
class Dict:
    spaces: Mapping[str, "Box | Dict"]

    @property
    def num_spaces(self) -> int:
        return len(self.spaces)

    def sample(self, key: Array) -> dict[str, Any]:
        keys = jax.random.split(key, self.num_spaces)
        return {name: self.spaces[name].sample(keys[i]) for i, name in enumerate(self.spaces)}

    def contains(self, value: Any) -> Array:
        """`value` is a dict, or a state whose fields have these names."""
        parts = _by_name(value)
        if parts.keys() != self.spaces.keys():
            return jnp.bool_(False)
        return jnp.array([self.spaces[name].contains(part) for name, part in parts.items()]).all()


def _by_name(value: Any) -> Mapping[str, Any]:
    if not dataclasses.is_dataclass(value):
        return value if isinstance(value, Mapping) else {}
    fields = [f for f in dataclasses.fields(value) if f.metadata.get("pytree_node", True)]
    parts = {field.name: getattr(value, field.name) for field in fields}
    return {name: part for name, part in parts.items() if part is not None}


def space_of(example: Any, unit: bool = False) -> Box | Dict:
    """All the values like this array, dict of arrays, or state; with `unit`, those from 0 to 1."""
    if parts := _by_name(example):
        return Dict({name: space_of(part) for name, part in parts.items()})
    shape, dtype = example.shape, example.dtype
    if jnp.issubdtype(dtype, jnp.integer):
        return Box(int(np.iinfo(dtype).min), int(np.iinfo(dtype).max), shape, dtype)
    low, high = (0, 1) if unit or dtype == np.bool_ else (-math.inf, math.inf)
    return Box(low, high, shape, dtype)
