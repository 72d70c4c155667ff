"""The one axis over which environments are split between devices."""

from typing import TypeVar

import jax
from jax import Array
from jax.flatten_util import ravel_pytree

T = TypeVar("T")

AXIS = "envs"


def sum_over_devices(tree: T) -> T:
    """Return the sum over all devices of each array in a tree.

    It works only inside the trainer's compiled programs, such as `Algorithm.update`. The whole
    tree goes in one exchange, since each exchange makes the devices wait for each other.
    """
    if jax.lax.axis_size(AXIS) == 1:
        return tree
    flat, rebuild = ravel_pytree(tree)
    summed: T = rebuild(jax.lax.psum(flat, AXIS))
    return summed


def mean_over_devices(tree: T) -> T:
    """Return the mean over all devices of each array in a tree, as `sum_over_devices` does the sum.

    Pass gradients through it, so that the weights stay the same on every device.
    """
    mean: T = jax.tree.map(lambda leaf: leaf / jax.lax.axis_size(AXIS), sum_over_devices(tree))
    return mean


def split_between_devices(key: Array, count: int) -> tuple[Array, Array]:
    """Return one key that all the devices share, and `count` keys of this device's own.

    It splits only once, because each use of the generator adds kernels to compile.
    """
    keys = jax.random.split(key, (1 + jax.lax.axis_size(AXIS), count))
    return keys[0, 0], keys[1:][jax.lax.axis_index(AXIS)]
