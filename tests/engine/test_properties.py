"""Seeded random play in crowded factories, judged by a plain reading of the rules."""

from typing import NamedTuple

import jax
import numpy as np
import pytest

from factoriax.engine import Action, EnvParams, ItemType
from tests import traces
from tests.engine import plain_rules, worlds
from tests.engine.plain_rules import CAPACITY, ORE_ITEM, PACKS, SLOTS, STACK
from tests.engine.worlds import BATCH, row
from tests.lowering import as_on_a_card

SETTINGS = {
    "published": {"max_machines": 15},
    "keep_surplus": {"keep_surplus": True, "player_mining_yield": 5, "miner_mining_rate": 2},
}
FAMILY = np.array([a.name.split("_")[0] if a >= Action.MINE else "WALK" for a in Action])


class Move(NamedTuple):
    before: dict
    mask: np.ndarray
    action: int
    after: dict
    params: EnvParams


def choose(rng, mask):
    """Mostly an allowed action, with each family of them as likely as any other."""
    if rng.random() < 0.1:
        return rng.integers(87)
    return rng.choice(np.flatnonzero(mask & (rng.choice(np.unique(FAMILY[mask])) == FAMILY)))


def play(seed, params, ticks, how):
    rng = np.random.default_rng(seed)
    batch = worlds.stack([worlds.crowded(rng) for _ in range(BATCH)])
    masks = [plain_rules.action_mask(row(batch, i), params) for i in range(BATCH)]
    moves = []
    for _ in range(ticks):
        actions = [choose(rng, mask) for mask in masks]
        new, new_masks = worlds.step(batch, actions, params, how)
        moves += [
            Move(row(batch, i), masks[i], actions[i], row(new, i), params) for i in range(BATCH)
        ]
        batch, masks = new, new_masks
    return moves


@pytest.fixture(
    scope="module",
    params=[
        *(pytest.param((name, 8, jax.jit), id=name) for name in SETTINGS),
        *(pytest.param((name, 8, as_on_a_card), id=f"card_{name}") for name in SETTINGS),
        *(
            pytest.param((name, 100, jax.jit), id=f"long_{name}", marks=pytest.mark.slow)
            for name in SETTINGS
        ),
    ],
)
def moves(request):
    name, ticks, how = request.param
    return play([ticks, len(name)], worlds.settings(**SETTINGS[name]), ticks, how)


def test_every_family_of_action_is_played(moves):
    played = {FAMILY[move.action] for move in moves if move.mask[move.action]}
    assert played == set(FAMILY) - {"REPAIR"}


def test_ticks_follow_the_plain_rules(moves):
    for before, _, action, after, params in moves:
        expected = plain_rules.tick(before, action, params)
        wrong = [name for name in expected if not np.array_equal(after[name], expected[name])]
        assert not wrong, (Action(action), before)


def stock(world):
    """Every item: in the ground, carried, in a slot, or standing on the map."""
    total = world["inventory"].sum(axis=0)
    np.add.at(total, ORE_ITEM[world["block"]], world["ore"])
    np.add.at(total, world["machine"][world["machine"] > 0] + ItemType.MINER - 1, 1)
    for slot in SLOTS:
        np.add.at(total, world[f"{slot}_item"], world[f"{slot}_count"])
    return total


def test_items_are_made_and_lost_only_by_recipes_and_labs(moves):
    seen = np.zeros(4, int)
    for before, mask, action, after, params in moves:
        name = Action(action).name
        crafted = [ItemType[name[6:]]] if name.startswith("CRAFT_") and mask[action] else []
        finished = before["out_item"][(before["countdown"] == 1) & (after["machine"] > 0)]
        started = after["out_item"][(before["countdown"] == 0) & (after["countdown"] > 0)]
        expected, may_be_destroyed = stock(before), np.zeros(34, bool)
        expected[PACKS] -= after["science"]
        for product in [*crafted, *finished]:
            expected[product] += params.recipes.get(product).count
        for product in [*crafted, *started]:
            for item, count in params.recipes.get(product).inputs:
                expected[item] -= count
                may_be_destroyed[item] |= product in started and not params.keep_surplus
        lost = expected - stock(after)
        assert (lost >= 0).all() and not lost[~may_be_destroyed].any(), (name, before)
        mined = after["items_mined"].sum() - before["items_mined"].sum()
        assert mined == before["ore"].sum() - after["ore"].sum()
        seen += [len(crafted), len(finished), len(started), after["science"].any()]
    assert seen.min() >= 10


def test_no_count_leaves_its_range(moves):
    world = worlds.stack([move.after for move in moves])
    assert ((world["inventory"] >= 0) & (world["inventory"] <= STACK)).all()
    assert not world["inventory"][..., ItemType.EMPTY].any()
    assert ((world["ore"] >= 0) & (world["ore"] <= 30_000)).all()
    np.testing.assert_array_equal(world["ore"] > 0, ORE_ITEM[world["block"]] > 0)
    positions = world["player_position"]
    assert ((positions >= 0) & (positions < [worlds.WIDTH, worlds.HEIGHT])).all()
    assert ((world["countdown"] >= 0) & (world["countdown"] <= 300)).all()
    for slot in SLOTS:
        item, count = world[f"{slot}_item"], world[f"{slot}_count"]
        assert ((count >= 0) & (count <= CAPACITY[world["machine"]])).all()
        running = (slot == "out") & (world["countdown"] > 0)
        np.testing.assert_array_equal(item > 0, (count > 0) | running)


def test_the_mask_allows_exactly_the_actions_whose_conditions_hold(moves):
    for move in moves[BATCH::4]:  # the first masks came from the plain rules
        np.testing.assert_array_equal(move.mask, plain_rules.action_mask(move.before, move.params))


def test_masked_and_unknown_actions_act_as_noop(moves):
    actions = [*Action, -1, 87]
    for move in moves[BATCH::10]:
        results, _ = worlds.step(worlds.stack([move.before] * BATCH), actions, move.params)
        idle = np.append(~move.mask, [True, True])
        noop = {name: value[[Action.NOOP] * idle.sum()] for name, value in results.items()}
        traces.assert_same_arrays(row(results, idle), noop)
