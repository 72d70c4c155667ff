"""The parts of the search that need no simulator."""

import random

import numpy as np
import pytest

from factoriax.engine import Action, BlockType, ItemType, Machine
from factoriax.game.engine.players.skills import TO_MACHINE, TO_ORE, WAIT
from factoriax.trainer.search.archive import Archive
from factoriax.trainer.search.counts import NUM_THINGS, PLACED
from factoriax.trainer.search.discovery import Discovery
from factoriax.trainer.search.edits import edited
from factoriax.trainer.search.plans import Node, Stage
from factoriax.trainer.search.routines import UNTIL_DONE, Routine, Routines

ORE, PLATE, WIRE = ItemType.IRON_ORE, ItemType.IRON_PLATE, ItemType.WIRE
TO_IRON, TO_FURNACE = (
    (w, UNTIL_DONE) for w in (TO_ORE[BlockType.IRON], TO_MACHINE[Machine.FURNACE])
)
SMELT = TO_FURNACE, (Action.DEPOSIT_IRON_ORE, 3), (WAIT, UNTIL_DONE), (Action.WITHDRAW, 1)
ROUTINES = Routines(
    [
        (WIRE, Routine(((Action.CRAFT_WIRE, 1),), ((ORE, 1), (PLATE, 1)), 4)),
        (PLATE, Routine(SMELT, ((ORE, 3),), 1)),
        (ORE, Routine((TO_IRON, (Action.MINE, 1)), (), 1)),
    ]
)


def counts(held=()):
    found = np.zeros(NUM_THINGS, int)
    found[PLACED + Machine.FURNACE] = 1
    for thing, count in dict(held).items():
        found[thing] = count
    return found


def test_ingredients_are_fetched_in_one_trip_less_what_is_held():
    wants, held = ((WIRE, 9),), counts({ORE: 2, PLATE: 1})
    steps = [TO_IRON, (Action.MINE, 3 + 2 * 3 - 2), *SMELT, *SMELT, (Action.CRAFT_WIRE, 3)]
    assert ROUTINES.steps(wants, held) == steps
    assert ROUTINES.work(wants, held) == 7 + 2 * 4 + 3
    assert ROUTINES.steps(wants, counts({WIRE: 9})) == []


def test_a_routine_may_not_need_its_own_product():
    assert ROUTINES.adding(ORE, Routine(((Action.WITHDRAW, 1),), ((WIRE, 1),), 1)) is None
    assert ROUTINES.adding(PLACED + Machine.FURNACE, Routine(SMELT, (), 1)) is None


@pytest.mark.parametrize(
    ("moves", "blind"),
    [
        ([TO_IRON[0], Action.PLACE_MINER, Action.ROTATE_UP], 0),
        ([Action.CRAFT_WIRE, Action.NOOP], 0),
        ([Action.MINE], 1),
        ([move for move, _ in SMELT], 0),
        ([move for move, _ in SMELT[:2]], 1),
        ([TO_IRON[0], Action.UP, Action.MINE], 2),
    ],
)
def test_steps_that_rely_on_the_layout_are_counted(moves, blind):
    assert Stage((), tuple((move, 1) for move in moves)).blind_steps == blind


def test_edits_keep_what_is_fetched_and_what_is_handed_over_equal():
    plan, rng = (
        (Stage(((ORE, 40),), (TO_FURNACE, (Action.DEPOSIT_IRON_ORE, 40))),),
        random.Random(0),
    )
    whole = [s for _ in range(300) for s in edited(rng, plan) if s.wants and len(s.steps) == 2]
    sizes = [(s.wants[0][1], s.steps[1][1]) for s in whole if s.steps[1][0] != Action.NOOP]
    assert all(fetched == handed for fetched, handed in sizes)
    assert min(sizes)[0] < 30 and max(sizes)[0] > 50


def node(ticks, unlocked=0, success=False, total=0.0, held=()):
    state = {
        "timestep": ticks,
        "goal_reached": success,
        "dug_by_miners": 0,
        "achievements_unlocked": np.arange(8) < unlocked,
        "tiles.label": np.array([ticks]),
        "player_positions": np.zeros(2),
    }
    return Node(state, counts(held), np.ones(3, bool), total)


@pytest.mark.parametrize(("for_return", "best"), [(False, 30), (True, 50)])
def test_the_best_is_the_quickest_win_or_the_one_that_earns_most(for_return, best):
    archive = Archive(node(0), for_return, general=False)
    for offered in (node(9, 5, total=9), node(50, 1, True, 2), node(30, 1, True, 1)):
        archive.offer(offered)
    assert archive.best.ticks == best
    assert archive.nodes("achievement")[0].ticks == 9


def test_one_cell_with_a_rare_item_is_not_drowned_by_many_maps():
    archive, rng = Archive(node(0), False, False), random.Random(0)
    for ticks in range(1, 1000):
        archive.offer(node(ticks))
    archive.offer(rare := node(1000, held={WIRE: 1}))
    assert 50 < sum(archive.choose(rng) is rare for _ in range(1000)) < 200


def test_an_experiment_that_is_too_long_for_now_is_not_written_off():
    discovery, root = Discovery(time_limit=1), node(0, held=[(PLACED + Machine.FURNACE, 1)])
    discovery.routines = Routines([(ORE, Routine((TO_IRON, (Action.MINE, 1)), (), 1))])
    experiment = discovery.next_experiment(root, random.Random(0))
    assert experiment == (Machine.FURNACE, ORE)
    assert list(discovery.experiment(Archive(root, False, False), experiment)) == []
    assert discovery.attempts[experiment] == 0
    assert discovery.next_experiment(root, random.Random(0)) is None
