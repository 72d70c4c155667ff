import dataclasses
import json

import jax
import numpy as np
import pytest

from factoriax.analysis import Recording
from factoriax.engine import Action, ItemType
from factoriax.engine.achievements import Achievement, mined_at_least
from factoriax.errors import InputError
from factoriax.game.recordings import recording_file
from tests.episode import ACHIEVEMENTS, ACTIONS, PARAMS, SAMPLE, record


@pytest.fixture
def saved(tmp_path):
    record().save(tmp_path / "episode")
    return tmp_path / "episode"


def test_holds_what_happened():
    recording = record()
    assert recording.unlock_steps == {"mine": 1, "craft": 5, "wire": 12, "never": None}
    assert recording.goal_step == 12
    assert np.flatnonzero(recording.rewards).tolist() == [0, 4, 11]
    assert recording.scores.tolist() == [1, 2, 3] + [4] * 10


def test_stops_at_the_end_of_the_episode():
    assert len(record([Action.LEFT] * 400)) == PARAMS.max_timesteps


def test_numbers_that_are_no_action_are_kept_as_noop():
    assert record([-1, 87, 256 + Action.MINE]).actions.tolist() == [0, 0, 0]


@pytest.mark.parametrize("actions", [[[1, 2]], [1.5], ["mine"]])
def test_refuses_other_things_as_actions(actions):
    with pytest.raises(InputError, match="whole numbers"):
        record(actions)


def test_a_file_replays_exactly_with_its_own_recipes(saved):
    played, loaded = record(), Recording.load(saved)
    assert jax.tree.all(jax.tree.map(np.array_equal, loaded.params, PARAMS))
    assert jax.tree.all(jax.tree.map(np.array_equal, loaded.states(), played.states()))
    assert loaded.states().player_inventory[-1, 0, ItemType.WIRE] == 2
    assert loaded.rewards.tolist() == played.rewards.tolist()
    skipping = [0, 0, 5, *[12] * (len(ACTIONS) - 2)]  # as many steps as above: no new compile
    assert jax.tree.all(
        jax.tree.map(np.array_equal, *(r.states(skipping) for r in (loaded, played)))
    )


@pytest.mark.parametrize("steps", [[2, 1], [-1], [len(ACTIONS) + 1]])
def test_refuses_steps_out_of_order_or_range(steps):
    with pytest.raises(InputError, match="must rise"):
        record().states(steps)


def test_reads_by_id_under_another_order(saved):
    recording = Recording.load(saved, ACHIEVEMENTS[::-1])
    expected = [("never", None), ("wire", 12), ("craft", 5), ("mine", 1)]
    assert list(recording.unlock_steps.items()) == expected
    assert recording.states().achievements_unlocked[5, :4].tolist() == [False, False, True, True]


def test_works_out_an_added_id_and_reports_a_removed_one(saved):
    added = Achievement("three", lambda state: mined_at_least(state, ItemType.IRON_ORE, 3))
    with pytest.warns(UserWarning, match="lacks: mine, never"):
        recording = Recording.load(saved, (added, *ACHIEVEMENTS[1:3]))
    assert recording.unlock_steps == {"three": 3, "craft": 5, "wire": 12}


def test_measures_alike_when_the_states_do_not_fit_at_once(monkeypatch):
    recording = record()
    monkeypatch.setattr("factoriax.game.recordings.recording._states_that_fit", lambda state: 5)
    before, after = recording.measure(lambda prev, new: (prev.timestep, new.timestep))
    assert before.tolist() == (after - 1).tolist() == list(range(len(ACTIONS)))


def test_opens_version_1():
    recording = Recording.load(SAMPLE)
    assert (recording.level, len(recording), recording.goal_step) == ("fill_pallet", 140, 140)
    assert recording.unlock_steps["half_full"] == 108
    assert recording.params.recipes.get(ItemType.PALLET).inputs == ((ItemType.IRON_ORE, 5),)


@pytest.mark.slow
def test_version_1_replays_to_its_goal():
    assert Recording.load(SAMPLE).states([140]).ent_buf_count.sum() == 64


@pytest.mark.slow
def test_an_empty_recording_replays():
    recording = dataclasses.replace(record([]))
    assert recording.states().timestep.tolist() == [0]
    assert len(recording.measure(lambda _, state: state.timestep)) == 0


@pytest.mark.parametrize(
    ("header", "arrays", "message"),
    [
        ({"version": 4}, {}, "version 4.*Upgrade"),
        ({"goal_step": 99}, {}, "unlock step"),
        ({"settings": None}, {}, "damaged"),
        ({}, {"rewards": np.zeros(2)}, "differ in length"),
        ({}, {"actions": np.array([object()])}, "damaged"),
        ({}, {"start_block": np.full((2, 3), 12)}, "block.*out of range"),
        ({}, {"start_player_position": np.array([[0, 2]])}, "player_position.*out of range"),
    ],
)
def test_refuses_a_newer_or_altered_file(saved, header, arrays, message):
    with np.load(saved) as file:
        contents = dict(file)
    contents["header"] = np.array(json.dumps(json.loads(contents["header"].item()) | header))
    np.savez(saved.with_suffix(".npz"), **(contents | arrays))
    with pytest.raises(InputError, match=message):
        Recording.load(saved.with_suffix(".npz"))


def test_any_damaged_byte_is_refused_or_harmless(saved):
    whole, random = saved.read_bytes(), np.random.default_rng(0)
    for at in random.integers(len(whole), size=150):
        saved.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        try:
            assert Recording.load(saved).actions.tolist() == ACTIONS
        except InputError as error:
            assert str(saved) in str(error)


def test_refuses_a_missing_cut_or_huge_file(saved, monkeypatch):
    with pytest.raises(InputError, match="no recording"):
        Recording.load(saved.parent / "absent")
    monkeypatch.setattr(recording_file, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="unpacks to over"):
        Recording.load(saved)
    saved.write_bytes(saved.read_bytes()[:2000])
    with pytest.raises(InputError, match="damaged"):
        Recording.load(saved)
