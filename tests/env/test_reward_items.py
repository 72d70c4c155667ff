"""Rewards that count one item."""

import functools
import inspect

import numpy as np
import pytest

import factoriax
from factoriax.common.compiling import quick_jit
from factoriax.engine import BlockType, EnvParams, ItemType, Machine, Recipe, from_arrays
from factoriax.errors import InputError
from factoriax.trainer.building.rewards import reward_on
from factoriax.trainer.config.schema import RewardConfig

WIRE, COAL, TIN = ItemType.WIRE, ItemType.COAL, ItemType.TIN_ORE
PARAMS = EnvParams.create([Recipe("wire", {"tin_ore": 1})])


def world(step):
    """From step 0 to 1, each count grows by its own amount. The player is at the left end."""
    held, mined = np.zeros((1, 34), int), np.zeros(34, int)
    held[0, [WIRE, COAL]], mined[[COAL, TIN]] = (7, 11), (3, 5)
    miner, pallet = Machine.MINER, Machine.PALLET
    return {
        "block": np.array([[BlockType.DIRT, BlockType.COAL, BlockType.TIN, *[BlockType.DIRT] * 3]]),
        "ore": np.array([[0, 3, 5, 0, 0, 0]]) * (2 - step),
        "machine": np.array([[0, miner, miner, pallet, pallet, Machine.ASSEMBLER]]),
        "buffer_item": np.array([[0, COAL, TIN, WIRE, COAL, 0]]),
        "buffer_count": np.array([[0, 1, 2, 4, 58, 0]]) * step,
        "in0_item": np.full((1, 6), TIN),
        "in0_count": np.array([[0, 0, 0, 0, 0, 6]]) * step,
        "in1_item": np.full((1, 6), COAL),
        "in1_count": np.array([[0, 0, 0, 0, 0, 9]]) * step,
        "inventory": held * step,
        "items_mined": mined * step,
        "science": np.array([1, 2, 4]) * step,
    }


CASES = {
    "sparse_mining": ("tin_ore", 5),
    "mining": ("tin_ore", 0.05 / 3 + 20 * 5),
    "miner_output": ("tin_ore", 2),
    "miner_throughput": ("tin_ore", 5),
    "pallet_filling": ("WIRE", 4),
    "player_inventory": ("wire", 7),
    "science": ("tier2_science_pack", 2),
    "dense_craft": ("wire", 1 / 2 + 3 + 10 * 7),
    "dense_fill_pallet": ("wire", 1 / 2 + 1 / 4 + 3 + 5 * 4),
    "dense_deploy": ("tin_ore", 1 / 3 + 5 + 5 * 2),
    "dense_withdraw": ("coal", 1 / 2 + 10 * 11),
    "dense_deposit": ("wire", 1 / 4 + 5 * 4),
    "dense_belt": ("wire", 5 * 4),
    "dense_assembler": ("wire", 1 / 6 + 2 * 6 + 10 * 7),
}


def configured(**terms):
    return reward_on(factoriax.LEVELS["mining"], RewardConfig(terms=terms))


def test_each_reward_pays_for_its_item_alone():
    takers = {n for n, f in factoriax.REWARDS.items() if "item" in inspect.signature(f).parameters}
    assert takers == set(CASES)
    terms = {name: {"item": item} for name, (item, _) in CASES.items()}
    reward = configured(**terms, anything={"reward": "pallet_filling", "item": None})
    pay = functools.partial(reward.by_term, params=PARAMS)
    paid = quick_jit(lambda prev, new: pay(from_arrays(prev), from_arrays(new)))(world(0), world(1))
    expected = {name: value for name, (_, value) in CASES.items()} | {"anything": 62}
    assert {name: float(value) for name, value in paid.items()} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "item", "message"),
    [
        ("pallet_filling", "wires", "item for reward.terms.pallet_filling 'wires'. Did you mean"),
        ("pallet_filling", "empty", "Unknown item"),
        ("pallet_filling", True, "Unknown item"),
        ("sparse_mining", "wire", "Unknown ore .* Choose from: coal, iron_ore"),
        ("science", "coal", "Unknown science pack"),
        ("time_cost", "wire", "Unknown argument of reward.terms.time_cost 'item'"),
    ],
)
def test_an_item_that_cannot_be_counted_is_refused(name, item, message):
    with pytest.raises(InputError, match=message):
        configured(**{name: {"item": item}})
