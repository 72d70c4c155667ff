"""The reference's rewards, flaws included, so that results stay comparable.

Those that count items count only `item`, if one is given.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from factoriax.game.engine.achievements import count_machines, total_machines, total_ore_mined
from factoriax.game.engine.constants import ItemType, Machine
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.queries import distance_to, items_in, sum_over
from factoriax.game.engine.rewards.blocks import ITEM, ORE, AnyItem, AnyOre
from factoriax.game.engine.slots import Slot
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.tiles import Tiles

_Quantity = Callable[[EnvState], Array]


def _change(prev: EnvState, new: EnvState, quantity: _Quantity) -> Array:
    return (quantity(new) - quantity(prev)).astype(jnp.float32)


def _rise(prev: EnvState, new: EnvState, quantity: _Quantity) -> Array:
    return jnp.maximum(_change(prev, new, quantity), 0)


def _near(state: EnvState, targets: Array) -> Array:
    return 1 / (1 + distance_to(state, targets).astype(jnp.float32))


def _count(slot: Slot, item: AnyItem) -> Array:
    return (slot if item is None else slot.where(slot.item == int(ITEM.find(item)))).count


def _buffered(kind: Machine, item: AnyItem) -> _Quantity:
    if item is None:
        return lambda state: items_in(state, kind)
    return lambda state: sum_over(state, kind, lambda tiles: _count(tiles.buffer, item))


def _held(item: AnyItem) -> _Quantity:
    return lambda state: state.held.sum() if item is None else state.held[ITEM.find(item)]


def _ore_tiles(state: EnvState, item: AnyOre) -> Array:
    return state.tiles.is_ore if item is None else state.tiles.ore_item == int(ORE.find(item))


def _crafted_from(prev: EnvState, new: EnvState, product: ItemType, *inputs: ItemType) -> Array:
    spent = jnp.stack([new.held[item] < prev.held[item] for item in inputs]).all()
    return jnp.where(spent, _rise(prev, new, lambda state: state.held[product]), 0)


def achievement_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, weights: ArrayLike
) -> Array:
    """The weights of the achievements that this step unlocked."""
    unlocked = new_state.achievements_unlocked & ~prev_state.achievements_unlocked
    return jnp.where(unlocked, jnp.asarray(weights, jnp.float32), 0).sum()


def sparse_mining_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyOre = None
) -> Array:
    """1 for each coal, iron ore or copper ore mined."""
    if item is None:
        return _change(prev_state, new_state, total_ore_mined)
    return _change(prev_state, new_state, lambda state: state.items_mined[ORE.find(item)])


def mining_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyOre = None
) -> Array:
    """20 for each coal, iron ore or copper ore mined, and a little for being near ore.

    It leads to tin, silicon and limestone too, and pays nothing for them.
    """
    mined = sparse_mining_reward(prev_state, new_state, params, item)
    return 0.05 * _near(new_state, _ore_tiles(new_state, item)) + 20 * mined


def sparse_pallet_crafting_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams
) -> Array:
    """1 for each pallet gained while iron ore is spent."""
    return _crafted_from(prev_state, new_state, ItemType.PALLET, ItemType.IRON_ORE)


def sparse_miner_crafting_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams
) -> Array:
    """1 for each miner gained while iron ore and copper ore are spent."""
    inputs = ItemType.IRON_ORE, ItemType.COPPER_ORE
    return _crafted_from(prev_state, new_state, ItemType.MINER, *inputs)


def miner_output_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyItem = None
) -> Array:
    """The change in the items in miners' buffers.

    It pays only for a miner that nothing empties.
    """
    return _change(prev_state, new_state, _buffered(Machine.MINER, item))


def miner_throughput_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyOre = None
) -> Array:
    """The ore that left the tiles under miners.

    It also pays for mining by hand under a miner.
    """
    before = prev_state.tiles.ore
    if item is not None:
        before = jnp.where(_ore_tiles(prev_state, item), before, 0)
    fall = sum_over(new_state, Machine.MINER, lambda t: jnp.maximum(before, t.ore) - t.ore)
    return fall.astype(jnp.float32)


def pallet_filling_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyItem = None
) -> Array:
    """The change in the items in pallets."""
    return _change(prev_state, new_state, _buffered(Machine.PALLET, item))


def player_inventory_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyItem = None
) -> Array:
    """The change in the items that the player holds."""
    return _change(prev_state, new_state, _held(item))


def dense_craft_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyItem = None
) -> Array:
    """Being near ore, mining, and 10 for each miner, pallet, belt or assembler gained.

    It pays for a pickup as for a craft.
    """
    paid = slice(ItemType.MINER, ItemType.ASSEMBLER + 1) if item is None else ITEM.find(item)
    gained = _rise(prev_state, new_state, lambda state: state.player_inventory[0, paid].sum())
    mined = sparse_mining_reward(prev_state, new_state, params)
    return _near(new_state, new_state.tiles.is_ore) + mined + 10 * gained


def dense_fill_pallet_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyItem = None
) -> Array:
    """Being near ore and near a pallet, mining, and 5 for each item put in a pallet."""
    tiles = new_state.tiles
    near = _near(new_state, tiles.is_ore) + _near(new_state, tiles.holds(Machine.PALLET))
    mined = sparse_mining_reward(prev_state, new_state, params)
    return near + mined + 5 * pallet_filling_reward(prev_state, new_state, params, item)


def dense_deploy_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyOre = None
) -> Array:
    """Being near ore, mining, and 5 for each item that miners' buffers gain."""
    mined = sparse_mining_reward(prev_state, new_state, params, item)
    output = miner_output_reward(prev_state, new_state, params, item)
    return _near(new_state, _ore_tiles(new_state, item)) + mined + 5 * output


def dense_withdraw_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyItem = None
) -> Array:
    """Being near a miner that holds items, and 10 for each item gained.

    It pays for mining and for pickups too.
    """
    loaded = new_state.tiles.holds(Machine.MINER) & (_count(new_state.tiles.buffer, item) > 0)
    return _near(new_state, loaded) + 10 * _rise(prev_state, new_state, _held(item))


def dense_deposit_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyItem = None
) -> Array:
    """Being near a pallet, and 5 for each item put in one."""
    near = _near(new_state, new_state.tiles.holds(Machine.PALLET))
    return near + 5 * pallet_filling_reward(prev_state, new_state, params, item)


def dense_pickup_reward(prev_state: EnvState, new_state: EnvState, params: EnvParams) -> Array:
    """Being near a machine, and 10 for each one taken off the map.

    It pays for placing and picking up in a loop.
    """
    removed = _rise(prev_state, new_state, lambda state: -total_machines(state))
    return _near(new_state, ~new_state.tiles.holds(Machine.NONE)) + 10 * removed


def dense_belt_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyItem = None
) -> Array:
    """5 for each belt placed, and 5 for each item put in a pallet.

    It pays for a belt anywhere, and for placing and picking up in a loop.
    """
    placed = _rise(prev_state, new_state, lambda s: count_machines(s, Machine.CONVEYOR_BELT))
    return 5 * placed + 5 * pallet_filling_reward(prev_state, new_state, params, item)


def dense_assembler_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyItem = None
) -> Array:
    """Being near an assembler, 2 for each item fed to one, and 10 for each tier-1 pack gained.

    It pays for depositing, picking up and depositing again.
    """
    product = ItemType.TIER1_SCIENCE_PACK if item is None else ITEM.find(item)
    recipe = params.recipes.get(product)
    parts = [None] if item is None else [part for part, _ in recipe.inputs] if recipe else []

    def fed(tiles: Tiles) -> Array:
        counts = (_count(slot, part) for slot in (tiles.in0, tiles.in1) for part in parts)
        return sum(counts, jnp.uint16(0))

    def inputs(state: EnvState) -> Array:
        return sum_over(state, Machine.ASSEMBLER, fed)

    def packs(state: EnvState) -> Array:
        return state.player_inventory[0, product]

    near = _near(new_state, new_state.tiles.holds(Machine.ASSEMBLER))
    return (
        near + 2 * _rise(prev_state, new_state, inputs) + 10 * _rise(prev_state, new_state, packs)
    )
