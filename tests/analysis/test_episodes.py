from factoriax.analysis import action_mix, production, unlock_times, visits
from factoriax.engine import Action
from tests.episode import ACHIEVEMENTS, ACTIONS, record


def test_unlock_times_go_by_id():
    late = record([Action.NOOP, Action.MINE]).under(ACHIEVEMENTS[::-1])
    times = unlock_times([record(), late])
    assert times == {"mine": [1, 2], "craft": [5, None], "wire": [12, None], "never": [None, None]}


def test_action_mix():
    mix = action_mix(record([Action.UP, *[Action.MINE] * 3]))
    assert list(mix.items()) == [("mine", 0.75), ("up", 0.25)]
    assert action_mix(record([])) == {}


def test_visits_count_the_start_too():
    assert visits(record()).tolist() == [[8, 6, 0], [0, 0, 0]]


def test_production_counts_what_is_made_and_not_what_is_moved():
    totals = {item: total.tolist() for item, total in production(record()).items()}
    assert totals == {
        "iron_ore": [0, 1, 2, 3] + [4] * 10,
        "wire": [0] * 11 + [2] * 3,
        "pallet": [0] * 5 + [1] * 9,
    }
    assert len(totals["wire"]) == len(ACTIONS) + 1
