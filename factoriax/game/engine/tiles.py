"""The map: what stands on each tile and what it holds."""

import functools
import operator
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array, lax
from jax.typing import ArrayLike

from factoriax.game.engine.constants import (
    FED_MACHINES,
    MAX_SLOT_COUNT,
    ORE_OF_BLOCK,
    SLOT_CAPACITY,
    BlockType,
    Machine,
)
from factoriax.game.engine.platforms import by_platform
from factoriax.game.engine.slots import Slot, u16

SLOT_NAMES = ("buffer", "in0", "in1", "out")
# XLA's CPU compiler copies a concatenation this long as a block. A shorter one, or a pad, it fuses
# into its neighbours, which then lose their vector instructions and recompute earlier passes.
_UNFUSED_LENGTH = 128


def label_of(block: ArrayLike, machine: ArrayLike = 0, direction: ArrayLike = 0) -> Array:
    return u16(block) | u16(machine) << 4 | u16(direction) << 8


def lookup(table: Mapping[Any, int], keys: Array) -> Array:
    """`table[key]`, or 0. Selects run on whole vectors, where a gather goes tile by tile."""
    result = jnp.zeros_like(keys)
    for key, value in table.items():
        result = jnp.where(keys == int(key), int(value), result)
    return result


def padded(plane: Array, margin: int) -> tuple[Array, int]:
    """Return the plane between two runs of zeros at least this long, and their length."""
    margin = max(margin, (_UNFUSED_LENGTH - len(plane) + 1) // 2)
    return _between_zeros(plane, margin), margin


@functools.partial(jax.jit, static_argnums=1)
def _between_zeros(plane: Array, margin: int) -> Array:
    zeros = np.zeros(margin, plane.dtype)
    return by_platform(
        lambda: lax.optimization_barrier(jnp.concatenate([zeros, plane, zeros])),
        lambda: jnp.pad(plane, margin),
    )


def shifted(
    plane: Array, width: int, dx: int, dy: int, padding: tuple[Array, int] | None = None
) -> Array:
    """For each tile of a flat plane, the value that far away, or 0 off the map.

    Several shifts of one plane may share its `padded` copy.
    """
    whole, margin = padding or padded(plane, abs(dy * width + dx))
    values = whole[margin + dy * width + dx :][: len(plane)]
    columns = np.arange(len(plane)) % width + dx
    return jnp.where((columns >= 0) & (columns < width), values, 0) if dx else values


class Tiles(struct.PyTreeNode):
    """Flat `uint16` planes, row after row; or, from `at`, some of their tiles."""

    label: Array  # block, machine and direction: all that a glance shows, in one read
    ore: Array
    countdown: Array
    buffer: Slot
    in0: Slot
    in1: Slot
    out: Slot
    height: int = struct.field(pytree_node=False)
    width: int = struct.field(pytree_node=False)

    @property
    def block(self) -> Array:
        return self.label & 15

    @property
    def machine(self) -> Array:
        return self.label >> 4 & 15

    @property
    def direction(self) -> Array:
        return self.label >> 8

    @property
    def ore_item(self) -> Array:
        """The item that mining the block yields, or 0."""
        return lookup(ORE_OF_BLOCK, self.block)

    @property
    def is_ore(self) -> Array:
        return self.block >= int(BlockType.IRON)

    @property
    def is_land(self) -> Array:
        return (self.block != int(BlockType.WATER)) & (self.block != int(BlockType.OUT_OF_BOUNDS))

    @property
    def is_walkable(self) -> Array:
        return self.is_land & self.holds(Machine.NONE, Machine.CONVEYOR_BELT)

    @property
    def capacity(self) -> Array:
        return lookup(SLOT_CAPACITY, self.machine)

    @property
    def outlet(self) -> Slot:
        """The slot that a player or an arm takes from."""
        return self.out.where(self.out.filled, self.buffer)

    @property
    def slots(self) -> tuple[Slot, Slot, Slot, Slot]:
        return self.buffer, self.in0, self.in1, self.out

    def holds(self, *kinds: Machine) -> Array:
        return functools.reduce(operator.or_, (self.label & 0xF0 == kind << 4 for kind in kinds))

    def faces(self, direction: ArrayLike) -> Array:
        return self.direction == u16(direction)

    def dug(self, amount: Array) -> "Tiles":
        """With this much less ore. The take that empties a tile turns it to dirt."""
        emptied = (amount > 0) & (amount == self.ore)
        dirt = label_of(BlockType.DIRT, self.machine, self.direction)
        return self.replace(ore=self.ore - amount, label=jnp.where(emptied, dirt, self.label))

    def without(self, load: Slot) -> "Tiles":
        """With a load taken from the outlet."""
        return self.replace(
            out=self.out.minus(load.where(self.out.filled)),
            buffer=self.buffer.minus(load.where(~self.out.filled)),
        )

    def fed(self, offer: Slot, one_slot: ArrayLike) -> tuple[Slot, Slot]:
        """What `in0` and `in1` accept of one item that is fed to the machine.

        With `one_slot`, neither takes an item that the other holds.
        """

        def taken(slot: Slot, other: Slot) -> Slot:
            elsewhere = (other.item == offer.item) & one_slot
            return slot.accepts_one(offer, MAX_SLOT_COUNT).where(~elsewhere)

        first = taken(self.in0, self.in1)
        return first, taken(self.in1, self.in0).where(first.bits == 0)

    def receive(self, offer: Slot, one_slot: ArrayLike) -> tuple[Slot, Slot, Slot]:
        """What `buffer`, `in0` and `in1` accept of one item handed to any machine."""
        is_fed = self.holds(*FED_MACHINES)
        stored = self.buffer.accepts_one(offer.where(~is_fed), self.capacity)
        return stored, *self.fed(offer.where(is_fed), one_slot)

    def plus(self, loads: tuple[Slot, Slot, Slot]) -> "Tiles":
        """With the loads that `receive` gave."""
        buffer, first, second = loads
        return self.replace(
            buffer=self.buffer.plus(buffer), in0=self.in0.plus(first), in1=self.in1.plus(second)
        )

    def contains(self, x: Array, y: Array) -> Array:
        return (x >= 0) & (x < self.width) & (y >= 0) & (y < self.height)

    def locate(self, x: Array, y: Array) -> tuple[Array, Array]:
        """The index of a position (0 off the map), and whether it is on the map."""
        on_map = self.contains(x, y)
        return jnp.where(on_map, y * self.width + x, 0), on_map

    def at(self, x: Array, y: Array) -> "Tiles":
        """The tiles at these positions. Off the map they are OUT_OF_BOUNDS and empty."""
        index, on_map = self.locate(x, y)

        def read(plane: Array) -> Array:
            found = plane.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
            return jnp.where(on_map, found, 0)

        found: Tiles = jax.tree.map(read, self)
        return found.replace(label=jnp.where(on_map, found.label, int(BlockType.OUT_OF_BOUNDS)))

    def around(self, x: Array, y: Array, radius: int) -> "Tiles":
        """The square centred on a tile of the map, copied row by row. Off the map, as `at`."""
        side = 2 * radius + 1
        down, across = (np.indices((side, side)).reshape(2, -1) - radius).astype(np.int16)
        on_map = self.contains(x.astype(jnp.int16) + across, y.astype(jnp.int16) + down)
        starts = jnp.clip(y + down[::side], 0, self.height - 1) * self.width + x - radius

        def read(plane: Array, outside: int = 0) -> Array:
            whole, margin = padded(plane, radius)

            def row(start: Array) -> Array:
                return lax.dynamic_slice(
                    whole, [margin + start], [side], allow_negative_indices=False
                )

            return jnp.where(on_map, jax.vmap(row)(starts).ravel(), outside)

        found: Tiles = jax.tree.map(read, self)
        label = read(self.label, int(BlockType.OUT_OF_BOUNDS))
        return found.replace(label=label, height=side, width=side)

    def put(self, x: Array, y: Array, tile: "Tiles") -> "Tiles":
        """With one tile replaced. Off the map nothing changes."""
        index, on_map = self.locate(x, y)
        here = on_map & (np.arange(len(self.label)) == index)
        changed: Tiles = jax.tree.map(lambda old, new: jnp.where(here, new, old), self, tile)
        return changed

    def grid(self, plane: Array) -> Array:
        """A plane as `int32[H, W]`."""
        return plane.astype(jnp.int32).reshape(*plane.shape[:-1], self.height, self.width)
