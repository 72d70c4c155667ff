"""A count of one item, packed so that moving items rewrites a single array."""

from collections.abc import Callable

import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

COUNT_BITS = 10
_COUNT_MASK = (1 << COUNT_BITS) - 1
_ITEM_MASK = 0xFFFF - _COUNT_MASK


def u16(value: ArrayLike) -> Array:
    """Planes stay `uint16`: a wider operand would halve the lanes of every vector operation."""
    return jnp.asarray(value).astype(jnp.uint16)


def folded(join: Callable[[Array, Array], Array], values: Array, axis: int = -1) -> Array:
    """Down to an eighth, ahead of a reduction: a CPU joins halves with vector instructions, and
    reduces without them.
    """
    for _ in range(3):
        if values.ndim and values.shape[axis] % 2 == 0:
            values = join(*jnp.split(values, 2, axis))
    return values


class Slot(struct.PyTreeNode):
    """One slot, or a plane of them: 6 bits of item over 10 bits of count."""

    bits: Array

    @classmethod
    def pack(cls, item: ArrayLike, count: ArrayLike) -> "Slot":
        """Keeps the item at count 0, as `out` does while a recipe runs."""
        return cls(u16(item) << COUNT_BITS | u16(count))

    @classmethod
    def of(cls, item: ArrayLike, count: ArrayLike) -> "Slot":
        return cls.pack(item, count).where(u16(count) > 0)

    @property
    def item(self) -> Array:
        return self.bits >> COUNT_BITS

    @property
    def count(self) -> Array:
        return self.bits & _COUNT_MASK

    @property
    def filled(self) -> Array:
        return self.count > 0

    def has(self, item: int, count: int) -> Array:
        """Whether the slot holds at least this many of the item."""
        return self.bits - u16(int(item) << COUNT_BITS | count) <= _COUNT_MASK - count

    def total(self, item: ArrayLike | None = None) -> Array:
        """The count over the whole plane: of all items, of one, or of each of several."""
        counted = self if item is None else self.where(self.item == u16(item)[..., None])
        return folded(jnp.add, counted.count).sum(axis=-1, dtype=jnp.int32)

    def where(self, condition: ArrayLike, otherwise: "Slot | None" = None) -> "Slot":
        """This slot where the condition holds, and `otherwise` (empty by default) elsewhere."""
        return Slot(jnp.where(condition, self.bits, 0 if otherwise is None else otherwise.bits))

    def either(self, other: "Slot") -> "Slot":
        """Of two loads, at most one of them filled, that one."""
        return Slot(self.bits | other.bits)

    def at_most(self, count: ArrayLike) -> "Slot":
        part = jnp.minimum(self.count, u16(count))
        return Slot(self.bits & _ITEM_MASK | part).where(part > 0)

    def accepts(self, offer: "Slot", capacity: ArrayLike) -> "Slot":
        """The part of the offer that this slot has room for."""
        # For another item this comes out above any capacity, so one subtraction tests both.
        used = jnp.where(self.bits == 0, 0, self.bits - (offer.bits & _ITEM_MASK))
        return offer.at_most(jnp.maximum(u16(capacity), used) - used)

    def accepts_one(self, offer: "Slot", capacity: ArrayLike) -> "Slot":
        """`accepts` for an offer of at most one item, in fewer operations."""
        used = jnp.where(self.bits == 0, 0, self.bits - (offer.bits & _ITEM_MASK))
        return offer.where(used < u16(capacity))

    def plus(self, load: "Slot") -> "Slot":
        """This slot with a load that it accepted."""
        return Slot((self.bits | load.bits & _ITEM_MASK) + load.count)

    def minus(self, load: "Slot") -> "Slot":
        """This slot without a part of its contents. Taking the last item clears its name."""
        return Slot(self.bits - load.count).where(self.bits != load.bits)
