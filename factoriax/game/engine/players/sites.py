"""Kinds of free tile that are worth building on. Planes are `[H, W]`."""

import functools
import itertools
import operator
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from factoriax.game.engine.constants import STEP, BlockType, Direction, Machine
from factoriax.game.engine.tiles import framed, shifted


def _beside(plane: Array) -> Callable[[int, int], Array]:
    """Gives a function of `(dx, dy)`: for each tile, the value that far away, or 0 off the map."""
    flat, width = plane.ravel(), plane.shape[1]
    frame = framed(flat, width + 1)
    return lambda dx, dy: shifted(flat, width, dx, dy, frame).reshape(plane.shape)


def room_to_build(block: Array, machine: Array) -> Array:
    """The dirt that touches no machine, even at a corner."""
    beside = _beside(machine)
    around = (beside(dx, dy) for dx, dy in itertools.product((-1, 0, 1), repeat=2))
    return (functools.reduce(operator.or_, around) == 0) & (block == int(BlockType.DIRT))


def loose_ends(machine: Array, direction: Array) -> Array:
    """The free tiles that a belt or a miner points at: where a line goes on."""
    pushes = (machine == int(Machine.CONVEYOR_BELT)) | (machine == int(Machine.MINER))
    facing = _beside(jnp.where(pushes, direction, 0))
    pointed_at = [
        facing(-dx, -dy) == int(way) for way, (dx, dy) in zip(Direction, STEP[1:], strict=True)
    ]
    return functools.reduce(operator.or_, pointed_at) & (machine == 0)
