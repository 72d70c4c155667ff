"""Skill levels: one small task each, on a new layout every episode."""

import functools
from collections.abc import Iterable

from factoriax.game.engine.achievements import (
    Achievement,
    any_assembler_has_output,
    count_total_items,
    holds_item,
)
from factoriax.game.engine.constants import Action, ItemType, Machine, action_family
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.recipes import Recipe
from factoriax.game.levels.goals import at_least, holding, mining, placing, reaching
from factoriax.game.levels.level import Level
from factoriax.game.levels.potentials import recipe_potential
from factoriax.game.levels.skills import maps, progress


def _params(
    tiles: int, steps: int, blocked: Iterable[Action] = (), book: str | list[Recipe] = "skills"
) -> EnvParams:
    return EnvParams.create(book, steps, tiles, keep_surplus=True, blocked_actions=blocked)


def _stored(name: str, count: int) -> Achievement:
    return reaching(name, progress.in_pallets, count, f"Have {count} items in pallets.")


def _producing(name: str, count: int) -> Achievement:
    hint = f"Have {count} x miner on ore, holding ore. A miner that faces a machine empties."
    return reaching(name, progress.producing_on_ore, count, hint)


def _dug(count: int) -> Achievement:
    hint = f"Have miners dig {count} ore. A full miner waits until it is emptied."
    return reaching(f"dig_{count}_ore", progress.dug, count, hint)


def _cleared(name: str, left: int, hint: str) -> Achievement:
    return Achievement(name, functools.partial(progress.cleared, left), hint=hint)


_FIRST_DEPOSIT = reaching("first_deposit", progress.in_pallets, 1, "Face a pallet and deposit.")

FILL_PALLET = Level(
    name="fill_pallet",
    summary="Mine iron ore and put 64 items in pallets.",
    generate=maps.fill_pallet,
    params=_params(7 * 7, 300),
    goal=at_least(progress.in_pallets, 64),
    score=progress.in_pallets,
    achievements=(
        mining("mine_ore", ItemType.IRON_ORE),
        _FIRST_DEPOSIT,
        _stored("quarter_full", 16),
        _stored("half_full", 32),
        _stored("pallet_filled", 64),
    ),
    dense="dense_fill_pallet",
    sparse="pallet_filling",
    potential=progress.fill_pallet,
    radius=6,
)

CRAFT_PALLETS = Level(
    name="craft_pallets",
    summary="Mine iron ore and craft 15 pallets.",
    generate=maps.craft_pallets,
    params=_params(7 * 7, 200),
    goal=functools.partial(holds_item, item=ItemType.PALLET, count=15),
    score=functools.partial(count_total_items, item_type=ItemType.PALLET),
    achievements=(
        holding("craft_pallet", ItemType.PALLET),
        mining("mine_ore", ItemType.IRON_ORE),
        *(holding(f"hold_{n}_pallets", ItemType.PALLET, n) for n in (7, 11, 15)),
    ),
    dense="dense_craft",
    sparse="sparse_pallet_crafting",
    potential=recipe_potential(held={ItemType.PALLET: 15}),
    radius=6,
)

CRAFT_MINERS = Level(
    name="craft_miners",
    summary="Mine iron and copper ore and craft 9 miners.",
    generate=maps.craft_miners,
    params=_params(9 * 9, 300),
    goal=functools.partial(holds_item, item=ItemType.MINER, count=9),
    score=functools.partial(count_total_items, item_type=ItemType.MINER),
    achievements=(
        holding("craft_miner", ItemType.MINER),
        mining("mine_iron", ItemType.IRON_ORE),
        mining("mine_copper", ItemType.COPPER_ORE),
        *(holding(f"hold_{n}_miners", ItemType.MINER, n) for n in (3, 6, 9)),
    ),
    dense="dense_craft",
    sparse="sparse_miner_crafting",
    potential=recipe_potential(held={ItemType.MINER: 9}),
    radius=8,
)

DEPLOY_MINER = Level(
    name="deploy_miner",
    summary="Place 5 miners on ore so that each holds ore.",
    generate=maps.deploy_miner,
    params=_params(7 * 7, 200),
    goal=at_least(progress.producing_on_ore, 5),
    score=progress.producing_on_ore,
    achievements=(
        placing("place_miner", Machine.MINER),
        *(_producing(f"producing_{n}_miners", n) for n in (1, 3, 5)),
    ),
    dense="dense_deploy",
    sparse="miner_output",
    potential=progress.deploy_miner,
    radius=6,
)

PLACE_AND_FUEL = Level(
    name="place_and_fuel",
    summary="Place 3 miners on coal and put coal in the furnace.",
    generate=maps.place_and_fuel,
    params=_params(7 * 7, 200),
    goal=at_least(progress.placed_and_fuelled, 4),
    score=progress.placed_and_fuelled,
    achievements=(
        reaching("miner_on_coal", progress.miners_on_ore, 1, "Place a miner on coal."),
        reaching("three_on_coal", progress.miners_on_ore, 3, "Have 3 x miner on coal."),
        holding("collect_coal", ItemType.COAL),
        Achievement("fuel_furnace", progress.furnace_fuelled, hint="Deposit coal in the furnace."),
        reaching("placed_and_fuelled", progress.placed_and_fuelled, 4, "Have both at once."),
    ),
    dense="dense_deploy",
    sparse="miner_output",
    potential=progress.place_and_fuel,
    radius=6,
)

MINING_FACTORY = Level(
    name="mining_factory",
    summary="From empty hands, craft miners and have them dig 300 ore.",
    generate=maps.mining_factory,
    params=_params(11 * 11, 500),
    goal=at_least(progress.dug, 300),
    score=progress.dug,
    achievements=(
        mining("mine_iron", ItemType.IRON_ORE, 5),
        mining("mine_copper", ItemType.COPPER_ORE, 5),
        holding("craft_miner", ItemType.MINER),
        reaching("miner_on_ore", progress.miners_on_ore, 1, "Place a miner on ore."),
        *(_dug(n) for n in (30, 150, 300)),
    ),
    dense="dense_deploy",
    sparse="miner_throughput",
    task=progress.digging,
    potential=progress.mining_factory,
    radius=10,
)

WITHDRAW_ORE = Level(
    name="withdraw_ore",
    summary="Take all 60 coal out of three miners.",
    generate=maps.withdraw_ore,
    params=_params(7 * 3, 100, blocked=[Action.PICKUP]),
    goal=functools.partial(holds_item, item=ItemType.COAL, count=60),
    score=functools.partial(count_total_items, item_type=ItemType.COAL),
    achievements=tuple(holding(f"hold_{n}_coal", ItemType.COAL, n) for n in (10, 30, 60)),
    dense="dense_withdraw",
    sparse="player_inventory",
    potential=progress.withdraw_ore,
    observation="x_ray_local",
    radius=6,
)

DEPOSIT_INTO_PALLETS = Level(
    name="deposit_into_pallets",
    summary="Put all 60 iron ore in pallets.",
    generate=maps.deposit_into_pallets,
    params=_params(7 * 3, 150),
    goal=at_least(progress.in_pallets, 60),
    score=progress.in_pallets,
    achievements=(_FIRST_DEPOSIT, *(_stored(f"store_{n}_items", n) for n in (20, 40, 60))),
    dense="dense_deposit",
    sparse="pallet_filling",
    potential=progress.deposit_into_pallets,
    radius=6,
)

PICKUP_MACHINES = Level(
    name="pickup_machines",
    summary="Pick up all five pallets.",
    generate=maps.pickup_machines,
    params=_params(9 * 3, 100),
    goal=functools.partial(progress.cleared, 0),
    score=progress.picked_up,
    achievements=(
        _cleared("first_pickup", 4, "Face a pallet and pick it up."),
        _cleared("three_pickups", 2, "Take three pallets off the map."),
        _cleared("map_cleared", 0, "Leave no machine on the map."),
    ),
    dense="dense_pickup",
    potential=progress.pickup_machines,
    radius=8,
)

BELT_LINE = Level(
    name="belt_line",
    summary="Close the gap in a belt line so that 20 ore reach the pallet.",
    generate=maps.belt_line,
    params=_params(9 * 5, 200, blocked=action_family("DEPOSIT_")),
    goal=at_least(progress.delivered, 20),
    score=progress.delivered,
    achievements=(
        Achievement("fill_gap", progress.gap_filled, hint="Place the belt in the gap."),
        Achievement("line_whole", progress.line_whole, hint="Turn it the way the line runs."),
        reaching("first_delivery", progress.delivered, 1, "Let ore reach the pallet."),
        reaching("deliver_20", progress.delivered, 20, "Let 20 ore reach the pallet."),
    ),
    dense="dense_belt",
    sparse="pallet_filling",
    potential=progress.belt_line,
    radius=8,
)

_PACK = ItemType.TIER1_SCIENCE_PACK

ASSEMBLER_PRODUCTION = Level(
    name="assembler_production",
    summary="Feed an assembler iron and copper ore, and take out 6 science packs.",
    generate=maps.assembler_production,
    params=_params(
        7 * 5,
        300,
        blocked=action_family("CRAFT_"),
        book=[Recipe(_PACK, {"iron_ore": 1, "copper_ore": 1}, ticks=4)],
    ),
    goal=functools.partial(holds_item, item=_PACK, count=6),
    score=functools.partial(count_total_items, item_type=_PACK),
    achievements=(
        Achievement(
            "feed_assembler",
            progress.assembler_fed,
            hint="Face the assembler and deposit an ore.",
        ),
        Achievement("first_assembly", any_assembler_has_output, hint="Deposit both ores and wait."),
        *(holding(f"hold_{n}_packs", _PACK, n) for n in (1, 3, 6)),
    ),
    dense="dense_assembler",
    potential=recipe_potential(held={_PACK: 6}),
    observation="x_ray_local",
    radius=6,
)

SKILLS = (
    FILL_PALLET,
    CRAFT_PALLETS,
    CRAFT_MINERS,
    DEPLOY_MINER,
    PLACE_AND_FUEL,
    MINING_FACTORY,
    WITHDRAW_ORE,
    DEPOSIT_INTO_PALLETS,
    PICKUP_MACHINES,
    BELT_LINE,
    ASSEMBLER_PRODUCTION,
)
