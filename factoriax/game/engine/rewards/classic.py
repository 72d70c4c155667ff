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
    """Pay the weights of the achievements that this step unlocked.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.
        weights: `float[64]`, the pay for each bit of `achievements_unlocked`.

    Returns:
        `float32[]`: the sum of the weights of the bits that are newly set.
    """
    unlocked = new_state.achievements_unlocked & ~prev_state.achievements_unlocked
    return jnp.where(unlocked, jnp.asarray(weights, jnp.float32), 0).sum()


def sparse_mining_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyOre = None
) -> Array:
    """Pay 1 for each coal, iron ore or copper ore mined.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.
        item: The one ore to count, as an `ItemType` or its name. None counts coal, iron and copper.

    Returns:
        `float32[]`: the ore that was dug in this step, by hand or by miners.
    """
    if item is None:
        return _change(prev_state, new_state, total_ore_mined)
    return _change(prev_state, new_state, lambda state: state.items_mined[ORE.find(item)])


def mining_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyOre = None
) -> Array:
    """Pay 20 for each coal, iron ore or copper ore mined, and a little for being near ore.

    It leads to tin, silicon and limestone too, and pays nothing for them.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.
        item: The one ore to lead to and count, as an `ItemType` or its name. None is as above.

    Returns:
        `float32[]`: `0.05 * near(ore) + 20 * mined`. `near` is `1 / (1 + d)`, where `d` is the
        Manhattan distance to the nearest such tile.
    """
    mined = sparse_mining_reward(prev_state, new_state, params, item)
    return 0.05 * _near(new_state, _ore_tiles(new_state, item)) + 20 * mined


def sparse_pallet_crafting_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams
) -> Array:
    """Pay 1 for each pallet gained while iron ore is spent.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.

    Returns:
        `float32[]`: the rise in the pallets held if the iron ore held fell, and otherwise 0.
    """
    return _crafted_from(prev_state, new_state, ItemType.PALLET, ItemType.IRON_ORE)


def sparse_miner_crafting_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams
) -> Array:
    """Pay 1 for each miner gained while iron ore and copper ore are spent.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.

    Returns:
        `float32[]`: the rise in the miners held if both ores held fell, and otherwise 0.
    """
    inputs = ItemType.IRON_ORE, ItemType.COPPER_ORE
    return _crafted_from(prev_state, new_state, ItemType.MINER, *inputs)


def miner_output_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyItem = None
) -> Array:
    """Pay the change in the items in miners' buffers.

    It pays only for a miner that nothing empties.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.
        item: The one item to count, as an `ItemType` or its name. None counts them all.

    Returns:
        `float32[]`: the items gained, which is negative when some are taken out.
    """
    return _change(prev_state, new_state, _buffered(Machine.MINER, item))


def miner_throughput_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyOre = None
) -> Array:
    """Pay 1 for each ore that left the tiles under miners.

    It also pays for mining by hand under a miner.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.
        item: The one ore to count, as an `ItemType` or its name. None counts all six.

    Returns:
        `float32[]`: the fall in the ore of those tiles.
    """
    before = prev_state.tiles.ore
    if item is not None:
        before = jnp.where(_ore_tiles(prev_state, item), before, 0)
    fall = sum_over(new_state, Machine.MINER, lambda t: jnp.maximum(before, t.ore) - t.ore)
    return fall.astype(jnp.float32)


def pallet_filling_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyItem = None
) -> Array:
    """Pay the change in the items in pallets.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.
        item: The one item to count, as an `ItemType` or its name. None counts them all.

    Returns:
        `float32[]`: the items gained, which is negative when some are taken out.
    """
    return _change(prev_state, new_state, _buffered(Machine.PALLET, item))


def player_inventory_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyItem = None
) -> Array:
    """Pay the change in the items that the selected player holds.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.
        item: The one item to count, as an `ItemType` or its name. None counts them all.

    Returns:
        `float32[]`: the items gained, which is negative when some are spent.
    """
    return _change(prev_state, new_state, _held(item))


def dense_craft_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyItem = None
) -> Array:
    """Pay for being near ore, for mining, and 10 for each miner, pallet, belt or assembler gained.

    It pays for a pickup as for a craft.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.
        item: The one item to pay 10 for, as an `ItemType` or its name. None pays for those four.

    Returns:
        `float32[]`: `near(ore) + mined + 10 * gained`. `near` is `1 / (1 + d)`, where `d` is the
        Manhattan distance to the nearest such tile.
    """
    paid = slice(ItemType.MINER, ItemType.ASSEMBLER + 1) if item is None else ITEM.find(item)
    gained = _rise(prev_state, new_state, lambda state: state.player_inventory[0, paid].sum())
    mined = sparse_mining_reward(prev_state, new_state, params)
    return _near(new_state, new_state.tiles.is_ore) + mined + 10 * gained


def dense_fill_pallet_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyItem = None
) -> Array:
    """Pay for being near ore and near a pallet, for mining, and 5 for each item put in a pallet.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.
        item: The one item to count in pallets, as an `ItemType` or its name. None counts them all.

    Returns:
        `float32[]`: `near(ore) + near(pallets) + mined + 5 * stored`, where `stored` is negative
        when items are taken out. `near` is `1 / (1 + d)`, where `d` is the Manhattan distance to
        the nearest such tile.
    """
    tiles = new_state.tiles
    near = _near(new_state, tiles.is_ore) + _near(new_state, tiles.holds(Machine.PALLET))
    mined = sparse_mining_reward(prev_state, new_state, params)
    return near + mined + 5 * pallet_filling_reward(prev_state, new_state, params, item)


def dense_deploy_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyOre = None
) -> Array:
    """Pay for being near ore, for mining, and 5 for each item that miners' buffers gain.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.
        item: The one ore that each term counts, as an `ItemType` or its name. With None, `mined`
            counts coal, iron and copper, and the other two terms count any ore.

    Returns:
        `float32[]`: `near(ore) + mined + 5 * miner_output_reward`. `near` is `1 / (1 + d)`, where
        `d` is the Manhattan distance to the nearest such tile. `mined` includes what miners dig.
        The last term is negative when the buffers lose items.
    """
    mined = sparse_mining_reward(prev_state, new_state, params, item)
    output = miner_output_reward(prev_state, new_state, params, item)
    return _near(new_state, _ore_tiles(new_state, item)) + mined + 5 * output


def dense_withdraw_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyItem = None
) -> Array:
    """Pay for being near a miner that holds items, and 10 for each item gained.

    It pays for mining and for pickups too.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.
        item: The one item to count, as an `ItemType` or its name. None counts them all.

    Returns:
        `float32[]`: `near(loaded miners) + 10 * gained`. `near` is `1 / (1 + d)`, where `d` is the
        Manhattan distance to the nearest such tile.
    """
    loaded = new_state.tiles.holds(Machine.MINER) & (_count(new_state.tiles.buffer, item) > 0)
    return _near(new_state, loaded) + 10 * _rise(prev_state, new_state, _held(item))


def dense_deposit_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyItem = None
) -> Array:
    """Pay for being near a pallet, and 5 for each item put in one.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.
        item: The one item to count, as an `ItemType` or its name. None counts them all.

    Returns:
        `float32[]`: `near(pallets) + 5 * stored`, where `stored` is negative when items are taken
        out. `near` is `1 / (1 + d)`, where `d` is the Manhattan distance to the nearest such tile.
    """
    near = _near(new_state, new_state.tiles.holds(Machine.PALLET))
    return near + 5 * pallet_filling_reward(prev_state, new_state, params, item)


def dense_pickup_reward(prev_state: EnvState, new_state: EnvState, params: EnvParams) -> Array:
    """Pay for being near a machine, and 10 for each one taken off the map.

    It pays for placing and picking up in a loop.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.

    Returns:
        `float32[]`: `near(machines) + 10 * removed`. `near` is `1 / (1 + d)`, where `d` is the
        Manhattan distance to the nearest such tile.
    """
    removed = _rise(prev_state, new_state, lambda state: -total_machines(state))
    return _near(new_state, ~new_state.tiles.holds(Machine.NONE)) + 10 * removed


def dense_belt_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyItem = None
) -> Array:
    """Pay 5 for each belt placed, and 5 for each item put in a pallet.

    It pays for a belt anywhere, and for placing and picking up in a loop.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.
        item: The one item to count in pallets, as an `ItemType` or its name. None counts them all.

    Returns:
        `float32[]`: `5 * placed + 5 * stored`, where `stored` is negative when items are taken out.
    """
    placed = _rise(prev_state, new_state, lambda s: count_machines(s, Machine.CONVEYOR_BELT))
    return 5 * placed + 5 * pallet_filling_reward(prev_state, new_state, params, item)


def dense_assembler_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyItem = None
) -> Array:
    """Pay for being near an assembler, 2 for each item fed to one, and 10 for each tier-1 pack.

    It pays for depositing, picking up and depositing again.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, whose recipes say what `item` is made of.
        item: The product to pay 10 for in place of the pack, as an `ItemType` or its name. Only its
            recipe's inputs then count as fed.

    Returns:
        `float32[]`: `near(assemblers) + 2 * fed + 10 * gained`. `near` is `1 / (1 + d)`, where `d`
        is the Manhattan distance to the nearest such tile.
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
