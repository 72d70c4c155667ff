"""What each action would do to the tile in front and to the player's inventory.

The tick applies one of these effects, and the action mask asks all of them whether they are
possible, so the two cannot disagree. Arguments named `item` or `kind` may be vectors.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from factoriax.game.engine.constants import MACHINE_ITEM_OFFSET, STACK_LIMIT, Machine
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.recipes import RecipeBook, of_item
from factoriax.game.engine.slots import Slot, u16
from factoriax.game.engine.tiles import Tiles, label_of

# An item and the signed change in how many of it the player holds.
Change = tuple[Array, Array]


class Effect(NamedTuple):
    possible: Array
    front: Tiles
    changes: tuple[Change, ...] = ()


def _signed(item: Array, count: ArrayLike) -> Change:
    return item.astype(jnp.int32), jnp.asarray(count).astype(jnp.int32)


def _room(held: Array, item: Array) -> Array:
    item = item.astype(jnp.int32)
    return jnp.maximum(of_item(STACK_LIMIT, item) - of_item(held, item), 0)


def mine(front: Tiles, held: Array, params: EnvParams) -> Effect:
    wanted = jnp.minimum(params.player_mining_yield, _room(held, front.ore_item))
    amount = jnp.minimum(u16(wanted), front.ore)
    return Effect(
        front.is_ore & (amount > 0), front.dug(amount), (_signed(front.ore_item, amount),)
    )


def place(front: Tiles, held: Array, kind: Array, facing: Array, below_limit: Array) -> Effect:
    item = kind + MACHINE_ITEM_OFFSET
    possible = front.is_land & front.holds(Machine.NONE) & below_limit & (of_item(held, item) > 0)
    built = _cleared(front).replace(label=label_of(front.block, kind, facing))
    return Effect(possible, built, (_signed(item, -1),))


def pick_up(front: Tiles, held: Array) -> Effect:
    changes = (
        _signed(front.machine + MACHINE_ITEM_OFFSET, 1),
        *(_signed(slot.item, slot.count) for slot in front.slots),
    )
    possible = ~front.holds(Machine.NONE)
    for item, _ in changes:  # several slots may hold the same item
        total = sum(jnp.where(other == item, count, 0) for other, count in changes)
        possible &= total <= _room(held, item)
    return Effect(possible, _cleared(front), changes)


def _cleared(front: Tiles) -> Tiles:
    """The bare ground of a tile."""
    empty: Tiles = jax.tree.map(jnp.zeros_like, front)
    return empty.replace(label=label_of(front.block), ore=front.ore)


def rotate(front: Tiles, direction: Array) -> Effect:
    turned = front.replace(label=label_of(front.block, front.machine, direction))
    return Effect(~front.holds(Machine.NONE), turned)


def deposit(front: Tiles, held: Array, item: Array, params: EnvParams) -> Effect:
    stored, first, second = loads = front.receive(Slot.pack(item, 1), params.one_slot_per_item)
    taken = stored.either(first).either(second).filled
    possible = (of_item(held, item) > 0) & ~front.holds(Machine.MINER) & taken
    return Effect(possible, front.plus(loads), (_signed(item, -1),))


def withdraw(front: Tiles, held: Array) -> Effect:
    load = front.outlet.at_most(_room(held, front.outlet.item))
    return Effect(load.filled, front.without(load), (_signed(load.item, load.count),))


def craft(front: Tiles, held: Array, book: RecipeBook, item: Array) -> Effect:
    items, counts = book.table.input_items.T, book.table.input_counts.T
    made = of_item(book.table.count, item)
    spent = (_signed(of_item(items[i], item), -of_item(counts[i], item)) for i in (0, 1))
    possible = book.can_craft(held, item) & (made <= _room(held, item))
    return Effect(possible, front, (_signed(item, made), *spent))
