import numpy as np
import pytest

from factoriax.tools.report.pooling import pooled
from factoriax.tools.report.reading import read_members
from tests.analysis.made_up_runs import write_run

STEPS = np.arange(1.0, 21)


def pool(values, counts):
    return pooled(np.stack([STEPS, values]), np.stack([STEPS, counts]))[1]


def test_rows_are_weighted_by_their_episodes():
    assert pool([0, 1] * 10, [150, 50] * 10)[4] == pytest.approx(100 / 550)
    assert pool([0, 1] * 10, [150, 50] * 10)[5] == pytest.approx(50 / 350)


def test_a_row_with_enough_episodes_stays_as_it_is():
    assert pool([0, 1] * 10, [256] * 20).tolist() == [0, 1] * 10


def test_pooling_neither_delays_a_rise_nor_lifts_its_start():
    assert pool(STEPS, [1] * 20)[:-2] == pytest.approx(STEPS[:-2])
    assert np.flatnonzero(pool(STEPS == 11, [1] * 20)).tolist() == [8, 9, 10, 11, 12]


def test_training_is_pooled_and_validation_is_not(tmp_path):
    def logged(_, row):
        return {"episode/count": 100, "episode/score": row % 2, "eval/score": row % 2}

    run = write_run(tmp_path / "run", {0: 1}, finished=False, rows=20, logged=logged)
    (member,) = read_members([run])
    assert member.curves["episode/score"][1, 4:6] == pytest.approx([1 / 3, 2 / 3])
    assert member.curves["eval/score"][1, 4:6].tolist() == [1, 0]
    assert member.logged["episode/score"][1, 4:6].tolist() == [1, 0]


def test_an_agent_that_does_not_train_has_its_evaluation_as_its_validation(tmp_path):
    settings, at_once = {"agent": {"kind": "scripted"}}, lambda *_: {"env_steps": 0}
    (member,) = read_members([write_run(tmp_path / "run", {0: 7}, settings, logged=at_once)])
    assert member.curves["eval/score"].tolist() == [[0], [7]]


@pytest.mark.parametrize(
    ("settings", "prefix", "flagged"),
    [
        ({"level": {"name": "put_near"}}, "episode/", [""]),
        ({"level": {"name": "mix", "of": ["put_near"]}}, "levels/put_near/", ["put_near"]),
        ({"level": {"path": "a.yaml"}, "objective": "success_then_score"}, "episode/", [""]),
        ({"level": {"path": "a.yaml"}, "objective": "score"}, "episode/", []),  # it may be goalless
    ],
)
def test_a_return_that_rises_in_vain_is_found_on_its_level(settings, prefix, flagged, tmp_path):
    def logged(_, row):
        return {f"{prefix}return": row, f"{prefix}success": 0, f"{prefix}score": 0}

    settings = settings | {"level": {"name": "file"} | settings["level"]}
    (member,) = read_members([write_run(tmp_path / "run", {0: 1}, settings, logged=logged)])
    assert list(member.empty_rises) == flagged
