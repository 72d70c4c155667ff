"""The achievements of the published scenarios, in their published order."""

import functools

import jax.numpy as jnp
from jax import Array, lax

from factoriax.game.engine.achievements import (
    Achievement,
    any_assembler_has_output,
    any_buffer_nonempty,
    has_machines,
    total_machines,
)
from factoriax.game.engine.constants import ORES, SCIENCE_PACKS, ItemType, Machine
from factoriax.game.engine.names import words
from factoriax.game.engine.queries import any_machine, bits_over, sum_over
from factoriax.game.engine.state import EnvState
from factoriax.game.levels.goals import holding, mining, placing, reaching


def producing_miners(state: EnvState) -> Array:
    return sum_over(state, Machine.MINER, lambda tiles: tiles.buffer.filled)


def _kinds_of_ore_held(state: EnvState) -> Array:
    return jnp.sum(state.player_inventory[:, ORES[0] : ORES[-1] + 1].sum(axis=0) > 0)


def _kinds_of_ore_worked(state: EnvState) -> Array:
    blocks = bits_over(state, Machine.MINER, lambda t: (t.buffer.filled & t.is_ore) << t.block)
    return lax.population_count(blocks)


def packs_consumed(tier: int, state: EnvState) -> Array:
    return state.science_consumed[tier - 1]


def _made(item: ItemType, state: EnvState) -> Array:
    return any_machine(
        state, Machine.ASSEMBLER, lambda t: t.out.has(item, 1) | t.buffer.has(item, 1)
    )


def _has_assemblers_and_arms(count: int, state: EnvState) -> Array:
    return has_machines(state, Machine.ASSEMBLER, count) & has_machines(state, Machine.ARM, count)


def _makes(name: str, item: ItemType) -> Achievement:
    made = functools.partial(_made, item)
    return Achievement(name, made, hint=f"Have an assembler make 1 x {words(item)}.")


def _assemblers_and_arms(name: str, count: int) -> Achievement:
    built = functools.partial(_has_assemblers_and_arms, count)
    return Achievement(name, built, hint=f"Have {count} x assembler and {count} x arm on the map.")


def _automated_mining(weight: float) -> Achievement:
    return reaching("automated_mining", producing_miners, 1, "Place a miner on ore.", weight)


def _consuming(tier: int) -> Achievement:
    hint = f"Deposit a tier-{tier} science pack in a lab."
    return reaching(f"consume_tier{tier}", functools.partial(packs_consumed, tier), 1, hint, 0)


MINING = tuple(mining(f"mine_{n}_ore", ItemType.IRON_ORE, n, weight=0) for n in (1, 10, 20, 30))

SCIENCE_TIERS = tuple(
    achievement
    for tier, pack in enumerate(SCIENCE_PACKS, start=1)
    for achievement in (holding(f"craft_tier{tier}", pack, weight=0), _consuming(tier))
)

MINER_BOOTSTRAP = (
    mining("mine_limestone", ItemType.LIMESTONE, weight=0),
    mining("limestone_stocked", ItemType.LIMESTONE, 6, weight=0),
    mining("mine_silicon", ItemType.SILICON, weight=0),
    mining("silicon_stocked", ItemType.SILICON, 6, weight=0),
    holding("craft_miner", ItemType.MINER, weight=0),
    *(placing(f"place_{n}_miners", Machine.MINER, n, weight=0) for n in (1, 3, 6)),
    *(
        reaching(
            f"producing_{n}_miners", producing_miners, n, f"Have {n} x miner on ore.", float(n == 6)
        )
        for n in range(1, 7)
    ),
)

EASY_ROCKET = (
    reaching("mine_1_ore", _kinds_of_ore_held, 1, "Hold any ore."),
    reaching("mine_3_ore", _kinds_of_ore_held, 3, "Hold three kinds of ore at once."),
    reaching("prospector", _kinds_of_ore_held, 6, "Hold all six kinds of ore at once."),
    placing("place_miner", Machine.MINER),
    placing("place_3_miners", Machine.MINER, 3),
    placing("metal_in_motion", Machine.MINER, 6),
    _automated_mining(1),
    reaching("ore_fields", _kinds_of_ore_worked, 3, "Have miners hold three kinds of ore."),
    reaching("mining_master", _kinds_of_ore_worked, 6, "Have miners hold all six kinds of ore."),
    placing("one_pallet", Machine.PALLET),
    placing("three_pallets", Machine.PALLET, 3),
    placing("stacked", Machine.PALLET, 6),
    placing("assembler_online", Machine.ASSEMBLER),
    _assemblers_and_arms("assembler_and_arm", 1),
    placing("one_belt", Machine.CONVEYOR_BELT),
    placing("three_belts", Machine.CONVEYOR_BELT, 3),
    _makes("hull_production", ItemType.HULL),
    placing("two_assemblers", Machine.ASSEMBLER, 2),
    _assemblers_and_arms("an_arm_and_a_leg", 2),
    placing("six_belts", Machine.CONVEYOR_BELT, 6),
    _makes("engine_production", ItemType.ENGINE_UNIT),
    placing("auto_bots", Machine.ASSEMBLER, 3),
    placing("belt_spaghetti", Machine.CONVEYOR_BELT, 10),
    _makes("rocket_assembled", ItemType.ROCKET),
    placing("liftoff", Machine.ROCKET),
)

ROCKET = (
    holding("collect_iron", ItemType.IRON_ORE),
    holding("collect_copper", ItemType.COPPER_ORE),
    holding("collect_tin", ItemType.TIN_ORE),
    holding("collect_coal", ItemType.COAL),
    holding("collect_silicon", ItemType.SILICON),
    holding("smelt_iron", ItemType.IRON_PLATE),
    holding("smelt_copper", ItemType.COPPER_PLATE),
    holding("smelt_tin", ItemType.TIN_PLATE),
    holding("smelt_wafer", ItemType.WAFER),
    holding("craft_wire", ItemType.WIRE),
    holding("craft_circuit", ItemType.CIRCUIT, weight=3),
    holding("craft_frame", ItemType.FRAME, weight=3),
    holding("craft_motor", ItemType.MOTOR, weight=3),
    holding("craft_sensor", ItemType.SENSOR, weight=3),
    holding("craft_miner", ItemType.MINER, weight=3),
    placing("place_miner", Machine.MINER, weight=3),
    holding("craft_furnace", ItemType.FURNACE, weight=3),
    placing("place_furnace", Machine.FURNACE, weight=3),
    _automated_mining(3),
    holding("craft_belt", ItemType.CONVEYOR_BELT, weight=3),
    placing("place_belt", Machine.CONVEYOR_BELT, weight=3),
    holding("craft_pallet", ItemType.PALLET, weight=5),
    placing("place_pallet", Machine.PALLET, weight=5),
    Achievement(
        "pallet_filled",
        functools.partial(any_buffer_nonempty, machine=Machine.PALLET),
        hint="Put an item in a pallet.",
        weight=5,
    ),
    holding("craft_arm", ItemType.ARM, weight=5),
    placing("place_arm", Machine.ARM, weight=5),
    holding("craft_assembler", ItemType.ASSEMBLER, weight=5),
    placing("place_assembler", Machine.ASSEMBLER, weight=5),
    Achievement(
        "first_assembly", any_assembler_has_output, hint="Let an assembler finish.", weight=5
    ),
    placing("belt_network", Machine.CONVEYOR_BELT, 5, weight=5),
    holding("craft_hull", ItemType.HULL, weight=5),
    holding("craft_engine_unit", ItemType.ENGINE_UNIT, weight=5),
    holding("craft_avionics", ItemType.AVIONICS, weight=5),
    holding("craft_rocket_core", ItemType.ROCKET_CORE, weight=5),
    placing("scaling_up", Machine.MINER, 3, weight=8),
    reaching("industrialist", total_machines, 10, "Have ten machines on the map.", weight=8),
    holding("craft_rocket", ItemType.ROCKET, weight=8),
    placing("place_rocket", Machine.ROCKET, weight=8),
)
