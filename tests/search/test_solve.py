"""`factoriax solve`, as it is typed."""

import contextlib
import io
import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import factoriax
from factoriax.analysis import Recording
from factoriax.engine import Action, ItemType, to_arrays
from factoriax.tools.cli import main
from factoriax.trainer.search import progress_file

HERE = Path(__file__).parent
WORKSHOP, SAMPLE = HERE / "workshop.yaml", HERE.parent / "data" / "search_v1.json"
EXAMPLES = sorted((HERE.parents[1] / "examples" / "levels").iterdir())
guard = pytest.mark.slow, pytest.mark.guard


def solve(out, *overrides, level=WORKSHOP):
    """What it printed, and whether it failed."""
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.redirect_stderr(text):
        try:
            main(["solve", f"level={level}", *overrides, "--out", str(out)])
        except SystemExit as stop:
            return f"{text.getvalue()}{stop.code}", True
    return text.getvalue(), False


@pytest.fixture(scope="module")
def won(tmp_path_factory):
    out = tmp_path_factory.mktemp("solved") / "won.npz"
    assert not solve(out, "seed=3")[1]
    return out


def test_it_finds_the_recipes_and_a_short_win_from_a_true_reset(won):
    recording, (env, _) = Recording.load(won), factoriax.make(WORKSHOP)
    reset = to_arrays(env.reset(jax.random.key(3))[1])
    for name, array in to_arrays(recording.start).items():
        np.testing.assert_array_equal(array, reset[name])
    assert recording.states([len(recording)]).player_inventory[0, 0, ItemType.WIRE] == 2
    # Ore, plates, the machine and two rounds at it take 47 ticks, and walking takes the rest.
    assert 47 <= recording.goal_step == len(recording) <= 60
    wire = progress_file.read(Path(f"{won}.search.json"))["routines"].known[ItemType.WIRE]
    assert dict(wire.cost) == {ItemType.COPPER_PLATE: 3, ItemType.COAL: 2}
    assert Action.WITHDRAW in dict(wire.steps)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["seed=4"], "another seed"),
        (["seed=3", "search.aim=return"], "another search.aim"),
        (["seed=3", "agent.lr=1"], "no use for agent.lr"),
        (["seed=3", "search.layouts=4"], "no use for search.layouts"),
        (["seed=3", "level.players=2"], "for one player"),
    ],
)
def test_other_settings_are_refused_and_nothing_is_lost(won, overrides, cause):
    before = {path: path.read_bytes() for path in won.parent.iterdir()}
    text, failed = solve(won, *overrides)
    assert failed and cause in text
    assert before == {path: path.read_bytes() for path in won.parent.iterdir()}


def test_a_file_that_is_not_ours_is_kept(tmp_path):
    (out := tmp_path / "won.npz").write_text("mine")
    assert "exists" in solve(out)[0]
    assert out.read_text() == "mine"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "newer release"),
        ({"plans": [[[[], [[999, 1]]]]]}, "must be from 0"),
        ({"routines": [[1, [[[9, 1]], [[1, 1]], 1]]]}, "damaged"),
        ({"routines": [[1, [[], [], 1]]]}, "damaged"),
        ({"attempts": 3}, "damaged"),
    ],
)
def test_a_damaged_search_is_refused_by_name(tmp_path, change, cause):
    (tmp_path / "a.npz.search.json").write_text(
        json.dumps(json.loads(SAMPLE.read_bytes()) | change)
    )
    text, failed = solve(tmp_path / "a.npz", "seed=3")
    assert failed and cause in text and "a.npz.search.json" in text


@pytest.mark.slow
@pytest.mark.guard
def test_a_stored_search_goes_on_with_no_steps_to_spare(tmp_path):
    shutil.copy(SAMPLE, tmp_path / "won.npz.search.json")
    text, failed = solve(tmp_path / "won.npz", "seed=3", "search.steps=1000")
    assert not failed and "Resuming from step" in text
    assert Recording.load(tmp_path / "won.npz").goal_step <= 60


@pytest.mark.slow
def test_a_level_with_no_win_fails_and_keeps_the_furthest_attempt(tmp_path):
    text, failed = solve(tmp_path / "won.npz", "level.max_timesteps=20", "search.steps=2e4")
    assert failed and "No win" in text
    assert Recording.load(tmp_path / "won.npz").unlock_steps["plate"] is not None


@pytest.mark.parametrize("level", [pytest.param(p, id=p.name, marks=guard) for p in EXAMPLES])
def test_it_wins_every_example(tmp_path, level):
    assert not solve(tmp_path / "won.npz", level=level)[1]
    assert Recording.load(tmp_path / "won.npz").goal_step is not None


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_it_finds_the_hand_crafts_without_which_a_launch_takes_too_long(tmp_path, seed):
    _, failed = solve(tmp_path / "won.npz", f"seed={seed}", "search.aim=goal", level="easy_rocket")
    assert not failed
    assert Action.CRAFT_HULL in Recording.load(tmp_path / "won.npz").actions


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 5))
def test_it_completes_a_line_by_more_than_luck(tmp_path, seed):
    level = HERE.parents[1] / "examples" / "levels" / "steady_wire.yaml"
    assert not solve(tmp_path / "won.npz", f"seed={seed}", "search.steps=3e5", level=level)[1]
