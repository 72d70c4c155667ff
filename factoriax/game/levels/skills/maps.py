"""The layouts of the skill levels.

None can wall anything in: its machines stand apart, can be picked up, or are belts.
"""

from collections.abc import Mapping

import jax.numpy as jnp
from jax import Array

from factoriax.game.engine.constants import MAX_ORE, BlockType, Direction, ItemType, Machine
from factoriax.game.engine.state import EnvState
from factoriax.game.levels.layouts import Layout, starts_with

LINE_LENGTH = 6  # from the miner to the pallet on `belt_line`


def _patches(key: Array, side: int, ore: int, *blocks: BlockType) -> Layout:
    layout = Layout(key, side, side)
    for block in blocks:
        layout.put(layout.spot(3), block=block, ore=ore)
    return layout


def _add(layout: Layout, machine: Machine, **contents: int) -> None:
    layout.put(layout.spot_apart(), machine=machine, direction=Direction.DOWN, **contents)


def _start(layout: Layout, carried: Mapping[ItemType, int] | None = None) -> EnvState:
    return layout.state(layout.choose(layout.free), carried)


@starts_with(ItemType.IRON_ORE, ItemType.PALLET)
def fill_pallet(key: Array) -> EnvState:
    layout = _patches(key, 7, 100, BlockType.IRON)
    _add(layout, Machine.PALLET)
    return _start(layout)


@starts_with(ItemType.IRON_ORE)
def craft_pallets(key: Array) -> EnvState:
    return _start(_patches(key, 7, 20, BlockType.IRON), {ItemType.IRON_ORE: 30})


@starts_with(ItemType.IRON_ORE, ItemType.COPPER_ORE)
def craft_miners(key: Array) -> EnvState:
    layout = _patches(key, 9, 20, BlockType.IRON, BlockType.COPPER)
    return _start(layout, {ItemType.IRON_ORE: 10, ItemType.COPPER_ORE: 10})


@starts_with(ItemType.COAL, ItemType.MINER)
def deploy_miner(key: Array) -> EnvState:
    return _start(_patches(key, 7, 50, BlockType.COAL), {ItemType.MINER: 5})


@starts_with(ItemType.COAL, ItemType.MINER, ItemType.FURNACE)
def place_and_fuel(key: Array) -> EnvState:
    layout = _patches(key, 7, 50, BlockType.COAL)
    _add(layout, Machine.FURNACE)
    return _start(layout, {ItemType.MINER: 3})


@starts_with(ItemType.IRON_ORE, ItemType.COPPER_ORE, ItemType.COAL)
def mining_factory(key: Array) -> EnvState:
    return _start(_patches(key, 11, 100, BlockType.IRON, BlockType.COPPER, BlockType.COAL))


@starts_with(ItemType.COAL, ItemType.MINER)
def withdraw_ore(key: Array) -> EnvState:
    layout = Layout(key, 7, 3)
    for count in (10, 20, 30):
        _add(layout, Machine.MINER, buffer_item=ItemType.COAL, buffer_count=count)
    return _start(layout)


@starts_with(ItemType.IRON_ORE, ItemType.PALLET)
def deposit_into_pallets(key: Array) -> EnvState:
    layout = Layout(key, 7, 3)
    for _ in range(3):
        _add(layout, Machine.PALLET)
    return _start(layout, {ItemType.IRON_ORE: 60})


@starts_with(ItemType.PALLET)
def pickup_machines(key: Array) -> EnvState:
    layout = Layout(key, 9, 3)
    for _ in range(5):
        layout.put(layout.spot(), machine=Machine.PALLET, direction=Direction.DOWN)
    return _start(layout)


@starts_with(ItemType.IRON_ORE, ItemType.MINER, ItemType.CONVEYOR_BELT, ItemType.PALLET)
def belt_line(key: Array) -> EnvState:
    """The line runs along a row, from the iron towards the far side of the map.

    The iron never runs out, so it marks the line whatever the player moves.
    """
    layout = Layout(key, 9, 5)
    rightwards = layout.integer(2) == 0
    way = jnp.where(rightwards, Direction.RIGHT, Direction.LEFT)
    along = jnp.where(rightwards, layout.x, 8 - layout.x) - layout.integer(9 - LINE_LENGTH)
    along = jnp.where(layout.y == layout.integer(5), along, -1)
    layout.put(along == 0, block=BlockType.IRON, ore=MAX_ORE, machine=Machine.MINER, direction=way)
    layout.put((along > 0) & (along < LINE_LENGTH), machine=Machine.CONVEYOR_BELT, direction=way)
    layout.put(along == 1 + layout.integer(LINE_LENGTH - 1), machine=Machine.NONE, direction=0)
    layout.put(along == LINE_LENGTH, machine=Machine.PALLET, direction=way)
    return _start(layout, {ItemType.CONVEYOR_BELT: 1})


@starts_with(ItemType.IRON_ORE, ItemType.COPPER_ORE, ItemType.ASSEMBLER)
def assembler_production(key: Array) -> EnvState:
    layout = Layout(key, 7, 5)
    _add(layout, Machine.ASSEMBLER)
    return _start(layout, {ItemType.IRON_ORE: 30, ItemType.COPPER_ORE: 30})
