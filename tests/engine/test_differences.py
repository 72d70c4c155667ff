"""Where we differ from the reference. The time limit and level files are tested with their code."""

import jax
import numpy as np
import pytest

import factoriax
from factoriax.common.compiling import quick_jit
from factoriax.engine import Action, BlockType, Direction, ItemType, Machine, from_arrays
from factoriax.game.engine import rewards
from tests import traces
from tests.engine.test_properties import stock
from tests.engine.worlds import after, empty, put, settings


def test_limestone_dug_by_a_miner_is_counted():
    world = put(empty(), 2, 2, block=BlockType.LIMESTONE, ore=10, machine=Machine.MINER)
    assert after(world)["items_mined"][ItemType.LIMESTONE] == 3


@pytest.mark.parametrize(("stocked", "left_on_belt"), [(999, 2), (1000, 3)])
def test_a_pull_respects_the_capacity(stocked, left_on_belt):
    belt = {"machine": Machine.CONVEYOR_BELT, "direction": Direction.RIGHT}
    world = put(empty(), 1, 2, **belt, buffer=(ItemType.WIRE, 3))
    put(world, 2, 2, machine=Machine.FURNACE, in0=(ItemType.WIRE, stocked), in1=(ItemType.HULL, 1))
    new = after(world)
    assert (new["in0_count"][2, 2], new["buffer_count"][2, 1]) == (1000, left_on_belt)


@pytest.mark.parametrize(("keep", "left"), [(False, (0, 0)), (True, (4, 2))])
def test_keep_surplus(keep, left):
    inputs = {"in0": (ItemType.COAL, 5), "in1": (ItemType.IRON_ORE, 3)}
    new = after(put(empty(), 2, 2, machine=Machine.FURNACE, **inputs), keep_surplus=keep)
    assert new["out_item"][2, 2] == ItemType.IRON_PLATE
    assert (new["in0_count"][2, 2], new["in1_count"][2, 2]) == left


@pytest.mark.parametrize(("held", "after_feeding"), [((0, 5), (0, 6)), ((1000, 0), (1000, 0))])
@pytest.mark.parametrize("feeder", [Machine.CONVEYOR_BELT, Machine.ARM, None])
def test_with_keep_surplus_an_item_keeps_to_one_slot(feeder, held, after_feeding):
    """Else it would take the slot that the other input needs. None feeds by hand."""
    slots = {f"in{n}": (ItemType.TIN_ORE * bool(count), count) for n, count in enumerate(held)}
    world = put(empty(), 1, 0, machine=Machine.FURNACE, **slots)
    world["inventory"][0, ItemType.TIN_ORE] = 1
    if feeder is not None:
        put(world, 1, 1, machine=feeder, direction=Direction.UP)
        put(world, 1, 1 + (feeder == Machine.ARM), buffer=(ItemType.TIN_ORE, 1))
        put(world, 1, 2, machine=Machine.PALLET)
    action = Action.NOOP if feeder else Action.DEPOSIT_TIN_ORE
    kept, published = (after(world, action, keep_surplus=keep) for keep in (True, False))
    assert (kept["in0_count"][0, 1], kept["in1_count"][0, 1]) == after_feeding
    assert stock(kept)[ItemType.TIN_ORE] == stock(world)[ItemType.TIN_ORE]
    assert published["in0_item"][0, 1] == published["in1_item"][0, 1] == ItemType.TIN_ORE


def test_only_the_published_scenarios_destroy_the_surplus():
    destroying = {name for name, level in factoriax.LEVELS.items() if not level.params.keep_surplus}
    assert destroying == {"mining", "miner_bootstrap", "easy_rocket", "science_tiers", "rocket"}


def paid(reward, before, new):
    return quick_jit(lambda a, b: reward(from_arrays(a), from_arrays(b), settings()))(before, new)


@pytest.mark.parametrize(
    ("machine", "reward"),
    [(Machine.PALLET, rewards.pallet_filling_reward), (Machine.MINER, rewards.miner_output_reward)],
)
def test_contents_that_are_picked_up_count_as_having_left(machine, reward):
    world = put(empty(), 1, 0, machine=machine, buffer=(ItemType.COAL, 7))
    assert paid(reward, world, after(world, Action.PICKUP)) == -7


def test_an_assembler_that_is_picked_up_offsets_what_others_gain():
    world = put(empty(), 1, 0, machine=Machine.ASSEMBLER, in0=(ItemType.WIRE, 7))
    belt = {"machine": Machine.CONVEYOR_BELT, "direction": Direction.UP}
    put(put(world, 0, 1, machine=Machine.ASSEMBLER), 0, 2, **belt, buffer=(ItemType.WIRE, 1))
    near = 1 / 2
    assert paid(rewards.dense_assembler_reward, world, after(world)) == near + 2
    assert paid(rewards.dense_assembler_reward, world, after(world, Action.PICKUP)) == near


def test_machines_have_no_health_to_repair():
    world = put(empty(), 1, 0, machine=Machine.PALLET, buffer=(ItemType.COAL, 7))
    traces.assert_same_arrays(after(world, Action.REPAIR), world | {"timestep": np.int32(1)})
    state = jax.eval_shape(from_arrays, world)
    assert [name for name in dir(state) if "health" in name] == []
