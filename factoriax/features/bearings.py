"""For each kind of tile in a view: how many there are, and where the nearest is."""

import functools
import operator
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.engine.constants import STEP, BlockType, Direction, Machine
from factoriax.features.vocabulary import Vocabulary

Planes = dict[str, Array]  # the observation's channels as whole numbers, each `[H, W]`


class Bearings(NamedTuple):
    number: Array  # [kinds]
    offset: Array  # [2, kinds]: dx and dy from the player; both 0 if there is none to go to


def layers_of(planes: Planes, vocabulary: Vocabulary) -> list[list[Array]]:
    """The kinds of tile, as flags. A tile is of at most one kind in each layer."""
    block, machine = planes["block"], planes["machine"]
    # Ore under a machine is told apart from open ore.
    sides = [machine == 0, machine > 0] if vocabulary.machines else [machine == 0]
    ground = [(block == kind) & side for side in sides for kind in vocabulary.blocks[1:]]
    states = []
    if vocabulary.machines and "count2" in planes:
        states.append(planes["count2"] > 0)
        if vocabulary.crafters:
            idle = vocabulary.is_crafter(machine) & (planes["item2"] == 0)
            fed = planes["count0"] + planes["count1"] > 0
            states += [idle & fed, idle & ~fed]
    if Machine.CONVEYOR_BELT in vocabulary.machines:
        states.append(_loose_ends(planes))
    feeding = []
    if vocabulary.crafters and "item0" in planes:
        # By their first input, so that the machine that is making one thing can be found again.
        feeding = [planes["item0"] == item for item in vocabulary.items]
    if vocabulary.machines:
        ground.append(_room_to_build(planes))
    layers = ground, [machine == kind for kind in vocabulary.machines], states, feeding
    return [layer for layer in layers if layer]


def _room_to_build(planes: Planes) -> Array:
    """The dirt that touches no machine, even at a corner."""
    around, (height, width) = jnp.pad(planes["machine"], 1), planes["machine"].shape
    machines = (around[y:, x:][:height, :width] for y, x in np.ndindex(3, 3))
    return (functools.reduce(operator.or_, machines) == 0) & (planes["block"] == BlockType.DIRT)


def _loose_ends(planes: Planes) -> Array:
    """The free tiles that a belt or a miner points at: where a line goes on."""
    machine, (height, width) = planes["machine"], planes["machine"].shape
    pushes = (machine == Machine.CONVEYOR_BELT) | (machine == Machine.MINER)
    around = jnp.pad(jnp.where(pushes, planes["direction"], 0), 1)
    pointed_at = [
        around[1 - dy :, 1 - dx :][:height, :width] == way
        for way, (dx, dy) in zip(Direction, STEP[1:], strict=True)
    ]
    return functools.reduce(operator.or_, pointed_at) & (machine == 0)


def bearings(layers: list[list[Array]], x: Array, y: Array, step: Array) -> Bearings:
    """Each tile is scattered to its kind, which costs little more for many kinds than for few.

    `step` leads from the player, at `(x, y)`, to the tile in front.
    """
    rows, columns = np.indices(layers[0][0].shape, np.int32)
    dx, dy = columns - x, rows - y
    distance = jnp.abs(dx) + jnp.abs(dy)
    # A player acts on the tile in front, and never on its own.
    rank = jnp.where((dx == step[0]) & (dy == step[1]), 0, jnp.where(distance == 0, 1023, distance))
    # The least of these numbers is the nearest tile, and also spells out where that is.
    places = rank << 20 | (dy + 512) << 10 | (dx + 512)
    counts, nearest = [], []
    for layer in layers:
        size = len(layer)
        kinds = jnp.int32(size)  # of no kind, and so dropped
        for index, flags in enumerate(layer):
            kinds = jnp.where(flags, index, kinds)
        how: dict[str, Any] = {"mode": "drop", "wrap_negative_indices": False}
        counts.append(jnp.zeros(size, jnp.int32).at[kinds].add(1, **how))
        nearest.append(jnp.full(size, 2**31 - 1).at[kinds].min(places, **how))
    count, place = jnp.concatenate(counts), jnp.concatenate(nearest)
    offset = (jnp.stack([place, place >> 10], axis=0) & 1023) - 512
    return Bearings(count, jnp.where(count > 0, offset, 0))


def ways(offset: Array) -> Array:
    """`[..., 2, kinds]` offsets as `[..., 12, kinds]` features, exact within two tiles."""
    seen = (offset != 0).any(axis=-2, keepdims=True)
    near = [(jnp.clip(offset, -2, 2) == n) & seen for n in range(-2, 3)]
    return jnp.concatenate([*near, offset / 8], axis=-2, dtype=jnp.float32)
