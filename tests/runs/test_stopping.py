"""Runs that end at a target, after some seconds or by a callback, and what they cost."""

import contextlib
import dataclasses
import itertools
import json
import shutil

import numpy as np
import pytest

from factoriax import train
from factoriax.errors import InputError
from factoriax.trainer.building.environments import build_tasks
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.config.schema import Config, StopConfig
from factoriax.trainer.host.process import Clock
from factoriax.trainer.runs.evaluator import Evaluator
from factoriax.trainer.runs.outputs import Outputs
from factoriax.trainer.runs.planning import make_plan
from factoriax.trainer.runs.schedule import Schedule
from factoriax.trainer.storage.folder import RunFolder
from factoriax.trainer.storage.saved_run import SavedRun
from factoriax.trainer.tracking.objectives import CONFIRMATION_KEY, Scoreboard
from tests.runs.outcomes import arrays, assert_same_run, summary
from tests.runs.test_processes import ROOT, finish, start_two
from tests.toy import TOY, UPDATE

QUICK = [*TOY, "agent.lr=0.03", "total_steps=2560"]
slow = pytest.mark.slow


def run(folder, *more, callback=None):
    return train([*QUICK, f"run_dir={folder}", *more], callback=callback)


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    """A run that stopped at a success rate of a half, and what its callback saw."""
    seen = []
    words = "objective=steps_to_target", "stop.target=0.5"
    return run(tmp_path_factory.mktemp("solved"), *words, callback=seen.append), seen


@pytest.fixture
def copy(solved, tmp_path):
    return shutil.copytree(solved[0].run_dir, tmp_path / "copy")


@pytest.fixture
def second_per_update(monkeypatch):
    """In place of the real time, each update takes a second."""
    from factoriax.trainer.host.population import Population

    advance, made = Population.advance, []

    def counted(self, states, sums, updates, *rest):
        made.append(updates)
        return advance(self, states, sums, updates, *rest)

    @contextlib.contextmanager
    def timing(self, name):
        yield
        self.add({name: made.pop() if name == "train" else 0})

    monkeypatch.setattr(Population, "advance", counted)
    monkeypatch.setattr(Clock, "timing", timing)


def test_a_run_ends_at_its_first_confirmed_validation_with_all_its_results(solved):
    results, _ = solved
    found, (*before, last) = results.summary, results.metrics
    assert all(row["eval/success_rate"] < 0.5 for row in before if "eval/objective" in row)
    assert last["eval/success_rate"] >= 0.5 and last[CONFIRMATION_KEY] == 1
    assert found["stopped"] == "target"
    assert found["steps_to_target"] == found["env_steps"] == last["env_steps"] < 2560
    assert found["seconds_to_target"] == found["seconds"]["train"]
    assert results.objective == 1e6 / last["env_steps"]
    assert found["eval"]["episodes"] == 16 and (results.run_dir / "curves.png").exists()
    assert SavedRun(results.run_dir).best_steps() == {0: last["env_steps"]}


def test_the_callback_sees_each_validation_and_each_row_has_its_seconds(solved):
    results, seen = solved
    seconds = RunFolder(results.run_dir).seconds()
    assert list(seconds) == [row["env_steps"] for row in results.metrics]
    assert all(0 < a < b for a, b in itertools.pairwise(seconds.values()))
    assert [dataclasses.astuple(one) for one in seen] == [
        (row["env_steps"], seconds[row["env_steps"]], row["eval/objective"], {0: row})
        for row in results.metrics
        if "eval/objective" in row
    ]


def test_the_same_command_shows_a_stopped_run_and_a_lower_target_is_refused(solved, copy, capsys):
    assert run(copy, "objective=steps_to_target", "stop.target=0.5").summary == solved[0].summary
    shown = capsys.readouterr()
    assert "A higher stop.target" in shown.err
    assert f"of 0.5, took {solved[0].summary['env_steps']:,} steps" in shown.out
    with pytest.raises(InputError, match=r"finished with stop\.target=0\.5, so it cannot tell"):
        run(copy, "stop.target=0.25")


def test_a_higher_target_goes_on_until_the_callback_stops_it(solved, copy):
    reached, before = solved[0].summary["env_steps"], RunFolder(copy).seconds()
    results = run(copy, "stop.target=1", callback=lambda validation: True)
    assert (results.summary["stopped"], results.summary["steps_to_target"]) == ("callback", None)
    assert results.summary["env_steps"] == reached + UPDATE
    assert results.objective == pytest.approx(results.summary["members"][0]["validation"] - 1)
    *earlier, last = RunFolder(copy).seconds().items()
    assert dict(earlier) == before and last[1] > before[reached]
    assert run(copy, callback=pytest.fail).summary == results.summary


def test_a_lucky_validation_does_not_count(tmp_path, monkeypatch):
    metrics, calls = Evaluator.metrics, itertools.count()

    def lucky_at_first(self, evaluations):
        return metrics(self, evaluations) | ({} if next(calls) else {"success_rate": 1.0})

    monkeypatch.setattr(Evaluator, "metrics", lucky_at_first)
    results = run(tmp_path, "stop.target=0.95", "total_steps=128")
    assert results.metrics[0][CONFIRMATION_KEY] == 1
    assert (results.summary["stopped"], results.summary["steps_to_target"]) == (None, None)
    assert results.objective < 0.95


@pytest.mark.usefixtures("second_per_update")
def test_a_run_ends_with_a_validation_when_its_seconds_are_spent(tmp_path):
    words = "stop.seconds=4.5", "log.every_steps=2560", "eval.every_steps=2560"
    results = run(tmp_path, *words)
    assert (results.summary["stopped"], results.summary["env_steps"]) == ("seconds", 5 * UPDATE)
    assert RunFolder(tmp_path).seconds() == {5 * UPDATE: 5}
    assert results.objective == results.metrics[0]["eval/objective"]
    assert run(tmp_path, *words).summary == results.summary


@slow
@pytest.mark.usefixtures("second_per_update")
def test_stops_that_are_raised_or_removed_leave_the_weights_of_an_unbroken_run(tmp_path):
    folder, unbroken = tmp_path / "stopped", run(tmp_path / "unbroken").run_dir
    steps = [
        run(folder, callback=lambda validation: True),
        run(folder, "stop.seconds=9"),
        run(folder, "stop.seconds=10"),
        run(folder, "stop.seconds=null", "stop.target=1"),
        run(folder, "stop.target=null"),
    ]
    reasons = [results.summary["stopped"] for results in steps]
    assert reasons == ["callback", "seconds", "seconds", "target", None]
    np.testing.assert_equal(arrays(folder, "state-"), arrays(unbroken, "state-"))
    assert RunFolder(folder).seconds() == {UPDATE * n: n for n in range(1, 41)}


@slow
@pytest.mark.parametrize("words", [["stop.target=0.5"], []], ids=["target", "callback"])
def test_a_run_that_is_killed_before_its_summary_trains_no_further(words, tmp_path, monkeypatch):
    def callback(validation):
        return not words

    unbroken = run(tmp_path / "unbroken", *words, callback=callback)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Outputs, "conclude", lambda *_: 1 / 0)
        run(tmp_path / "killed", *words, callback=callback)
    resumed = run(tmp_path / "killed", *words, callback=callback)
    assert_same_run(resumed.run_dir, unbroken.run_dir)
    for key in ("stopped", "steps_to_target", "objective"):
        assert resumed.summary[key] == unbroken.summary[key]


@slow
def test_several_members_stop_when_the_last_has_reached_the_target(tmp_path, capsys):
    words = "objective=seconds_to_target", "members.grid.agent.lr=[0.01,0.05]", "total_steps=12800"
    results = run(tmp_path, *words)
    late, early = results.summary["members"]
    assert early["steps_to_target"] < late["steps_to_target"] == results.summary["env_steps"]
    assert early["objective"] > results.objective > late["objective"] > 0
    assert results.objective == 2 / (early["seconds_to_target"] + late["seconds_to_target"])
    assert "s of training on average" in capsys.readouterr().out


@slow
@pytest.mark.parametrize(("word", "reason"), [("target=0.9", "target"), ("seconds=0.3", "seconds")])
def test_several_hosts_stop_at_the_same_update(word, reason, tmp_path):
    words = ["train.py", *QUICK, "total_steps=640000", f"stop.{word}", f"run_dir={tmp_path}"]
    for process in start_two(*words):
        finish(process)
    assert summary(tmp_path)["stopped"] == reason
    assert summary(tmp_path)["env_steps"] == UPDATE * arrays(tmp_path)["state-updates"][0]


def test_runs_that_reach_the_target_rank_by_cost_and_above_all_others(tmp_path):
    folder, stop = RunFolder(tmp_path), StopConfig(target=20, measure="score")
    histories = [
        [(1, 5, False), (2, 20, True), (3, 30, False)],
        [(10**12, 25, True)],
        [(1, 21, False)],  # unconfirmed, as from before the target was set
        [(1, 19, True), (2, 3, False)],
        [(1, -7, False)],
    ]
    for seed, history in enumerate(histories):
        for steps, score, is_confirmation in history:
            row = {"seed": seed, "env_steps": steps, "eval/score": score, "eval/objective": score}
            folder.append([row | {CONFIRMATION_KEY: int(is_confirmation)}], seconds=steps / 4)
    for objective in ("steps_to_target", "seconds_to_target"):
        board = Scoreboard(Config(objective=objective, stop=stop), folder)
        board.add(folder.rows())
        each = [board.objective([seed]) for seed in range(len(histories))]
        assert all(a > b for a, b in itertools.pairwise(each))
        assert board.objective([0, 1]) > 0 > board.objective([0, 3]) > board.objective([0, 4])
        assert board.objective([0, 99]) < 0  # the second diverged before any validation
    assert board.costs([0]) == {"steps_to_target": 2, "seconds_to_target": 0.5}
    assert board.costs([0, 3]) == {"steps_to_target": None, "seconds_to_target": None}


def test_seconds_follow_the_rows_through_a_kill(tmp_path):
    folder, file = RunFolder(tmp_path), tmp_path / "seconds.jsonl"
    for steps in (1, 2):
        folder.append([{"seed": seed, "env_steps": steps} for seed in (0, 1)], steps / 2)
    assert json.loads(file.read_bytes().splitlines()[3]) == {"env_steps": 2, "seconds": 1}
    file.write_bytes(file.read_bytes() + b'{"env_steps": 3, "sec')
    assert folder.seconds() == {1: 0.5, 2: 1}
    folder.rewind(1)
    folder.append([{"seed": 0, "env_steps": 3}], 4)
    assert folder.seconds() == {1: 0.5, 3: 4}
    file.write_bytes(b'{"env_steps": 1, "seconds": -1}\n')
    with pytest.raises(InputError, match=r"seconds\.jsonl, line 1, is damaged: seconds cannot be"):
        folder.seconds()


def test_a_run_of_an_earlier_release_has_no_seconds():
    assert RunFolder(ROOT / "tests/data/runs_v2/pqn_gru").seconds() == {}


@pytest.mark.parametrize("steps", [800_000, 800_000_000])
def test_validations_tell_a_run_from_one_that_takes_half_its_steps_and_stay_few(steps):
    words = ["level=mining", "level.max_timesteps=200", "agent.num_envs=32", "stop.target=0.9"]
    config = load_config([*words, "agent.rollout_steps=32", f"total_steps={steps}"])
    schedule, done, due = Schedule(config, build_tasks(config)), 0, []
    while done < min(config.budget, 20_000):
        done += schedule.chunk(done)
        due += [done * config.steps_per_update] * schedule.due("validate", done)
    assert due[0] < 10_000 and len(due) < 80
    assert all(later < 1.5 * one for one, later in itertools.pairwise(due) if one > 15_000)


def test_a_cost_on_a_level_that_asks_for_success_has_a_target_of_95_percent():
    plan = make_plan(load_config([*TOY, "objective=steps_to_target"]))
    assert plan.settings.stop == StopConfig(0.95, None, "success_then_score")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("stop.seconds=0", "must be more than 0"),
        ("stop.target=95", "at most 1, not 95. To stop at a score, add objective=score"),
        ("stop.target=nan", "must be a number"),
        ("objective=steps_to_target stop.measure=score", "needs stop.target, the score"),
        ("stop.measure=score", "set objective=score"),
    ],
)
def test_a_bad_stop_is_refused(words, cause):
    with pytest.raises(InputError, match=cause):
        make_plan(load_config([*TOY, *words.split()]))


def test_a_callback_must_be_a_function():
    with pytest.raises(InputError, match="callback must be a function"):
        train(TOY, callback=True)


def test_an_agent_that_does_not_train_has_no_cost_and_no_stop():
    words = ["level._target_=tests.toy.Toy", "agent=random"]
    assert "stop.* is ignored" in make_plan(load_config([*words, "stop.seconds=1"])).notes[-1]
    with pytest.raises(InputError, match="needs an agent that trains"):
        make_plan(load_config([*words, "objective=steps_to_target"]))
