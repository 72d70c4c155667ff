"""The one axis over which environments are split between devices."""

from typing import TypeVar

import jax
from jax import Array
from jax.flatten_util import ravel_pytree

T = TypeVar("T")

AXIS = "envs"


def sum_over_devices(tree: T) -> T:
    """In one exchange, since each one makes the devices wait for each other."""
    if jax.lax.axis_size(AXIS) == 1:
        return tree
    flat, rebuild = ravel_pytree(tree)
    summed: T = rebuild(jax.lax.psum(flat, AXIS))
    return summed


def mean_over_devices(tree: T) -> T:
    mean: T = jax.tree.map(lambda leaf: leaf / jax.lax.axis_size(AXIS), sum_over_devices(tree))
    return mean


def split_between_devices(key: Array, count: int) -> tuple[Array, Array]:
    """One key that all the devices share, and `count` of this device's own.

    A single split, because each use of the generator adds kernels to compile.
    """
    keys = jax.random.split(key, (1 + jax.lax.axis_size(AXIS), count))
    return keys[0, 0], keys[1:][jax.lax.axis_index(AXIS)]
