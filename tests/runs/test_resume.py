import dataclasses
import errno
import functools
import shutil
import signal

import numpy as np
import orbax.checkpoint as ocp
import pytest

from factoriax import load_policy
from factoriax.trainer.host.process import RunError
from factoriax.trainer.runs import monitor
from factoriax.trainer.runs.evaluator import Evaluator
from factoriax.trainer.storage import checkpoints
from factoriax.trainer.storage.folder import RunFolder
from factoriax.trainer.tracking.tracker import Tracker
from tests.runs.outcomes import arrays, assert_same_run, summary
from tests.toy import UPDATE

SETTINGS = ("checkpoint.every_steps=256", "log.every_steps=192", "eval.every_steps=320")


@pytest.fixture(scope="module")
def unbroken(toy, tmp_path_factory):
    return toy(tmp_path_factory.mktemp("unbroken"), *SETTINGS).run_dir


@pytest.fixture
def copy(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "copy")


@pytest.fixture
def endings(monkeypatch):
    seen = []
    monkeypatch.setattr(Tracker, "close", lambda _, ending: seen.append(ending))
    return seen


@pytest.mark.skipif(not hasattr(signal, "SIGUSR2"), reason="Windows has no SIGUSR2")
def test_slurms_signal_saves_then_reaches_the_earlier_handler(
    toy, unbroken, tmp_path, monkeypatch, endings
):
    saved_by_then = []
    earlier = signal.signal(
        signal.SIGUSR2,
        lambda *_: saved_by_then.extend(checkpoints.steps_in(tmp_path / "checkpoints")),
    )
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(monitor, "show_score", lambda *_: signal.raise_signal(signal.SIGUSR2))
        toy(tmp_path, *SETTINGS)
    signal.signal(signal.SIGUSR2, earlier)
    assert saved_by_then == [192]
    assert not (tmp_path / "summary.json").exists()
    best, latest = (load_policy(tmp_path, best=flag)._weights for flag in (True, False))
    np.testing.assert_equal(best.leaves, latest.leaves)  # nothing has been validated yet
    toy(tmp_path, *SETTINGS)
    assert_same_run(tmp_path, unbroken)
    assert endings == ["preempted", "finished"]


@pytest.mark.parametrize(("earlier", "saved"), [(0, 320), (1, 640)])
def test_a_run_that_dies_in_validation_has_saved_and_ends_the_same(
    toy, unbroken, tmp_path, monkeypatch, endings, earlier, saved
):
    play, survived = Evaluator.__call__, []

    def dying(*arguments):
        if len(survived) == earlier:
            raise KeyboardInterrupt
        survived.append(play(*arguments))
        return survived[-1]

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Evaluator, "__call__", dying)
        toy(tmp_path, *SETTINGS[1:])
    assert checkpoints.steps_in(tmp_path / "checkpoints")[0] == saved
    toy(tmp_path, *SETTINGS[1:])
    assert_same_run(tmp_path, unbroken)
    assert endings == ["interrupted", "finished"]


@pytest.mark.parametrize("pruned", ["checkpoints", "checkpoints/640"])
def test_a_finished_run_with_pruned_checkpoints_is_not_overwritten(toy, unbroken, copy, pruned):
    shutil.rmtree(copy / pruned)
    with pytest.raises(ValueError, match="finished run without its last checkpoint"):
        toy(copy)
    assert (summary(copy), RunFolder(copy).rows()) == (
        summary(unbroken),
        RunFolder(unbroken).rows(),
    )


def test_odd_metrics_stop_a_resume_before_it_writes(toy, unbroken, copy):
    (copy / "metrics.jsonl").write_text("null\n")
    with pytest.raises(ValueError, match="line 1, is damaged"):
        toy(copy, "total_steps=704")
    assert RunFolder(copy).read_config().total_steps == 640


def test_without_locks_no_lock_is_left_to_outlive_the_run(tmp_path, monkeypatch, capsys):
    def missing(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", missing)
    with RunFolder(tmp_path).locked(), RunFolder(tmp_path).locked():
        assert "this file system has no locks" in capsys.readouterr().err


def test_a_sigterm_that_an_earlier_handler_waives_only_saves(toy, unbroken, tmp_path, monkeypatch):
    saved_at = []
    steps = functools.partial(checkpoints.steps_in, tmp_path / "checkpoints")
    earlier = signal.signal(signal.SIGTERM, lambda *_: saved_at.extend(steps()))
    monkeypatch.setattr(
        monitor, "show_score", lambda *_: saved_at or signal.raise_signal(signal.SIGTERM)
    )
    try:
        toy(tmp_path, *SETTINGS)
    finally:
        signal.signal(signal.SIGTERM, earlier)
    assert saved_at == [192]
    assert_same_run(tmp_path, unbroken)


def test_a_damaged_checkpoint_falls_back_to_the_one_before(toy, unbroken, copy, capsys):
    # All of them, since Orbax also leaves data files that it never reads again.
    for data in (copy / "checkpoints/640/arrays").rglob("d/*"):
        data.write_bytes(data.read_bytes()[:20])
    (copy / "summary.json").unlink()  # or the run would be finished, and stay as it is
    with (copy / "metrics.jsonl").open("a") as metrics:
        metrics.write('{"seed": 0, "env_st')
    toy(copy, *SETTINGS)
    assert "640 is damaged" in capsys.readouterr().err
    assert_same_run(copy, unbroken)


def test_with_every_checkpoint_damaged_nothing_is_overwritten(toy, unbroken, copy):
    for notes in copy.glob("checkpoints/*/notes"):
        shutil.rmtree(notes)
    with pytest.raises(ValueError, match="Every checkpoint"):
        toy(copy, "total_steps=704")
    assert RunFolder(copy).rows() == RunFolder(unbroken).rows()


def test_other_settings_are_refused_by_name(toy, unbroken, copy):
    with pytest.raises(
        ValueError, match=r"seed was 0 and is now 1; agent.lr was 0.002 and is now 0.1"
    ):
        toy(copy, "agent.lr=0.1", "seed=1")
    assert_same_run(copy, unbroken)


def test_a_second_process_is_refused(toy, copy):
    with RunFolder(copy).locked(), pytest.raises(ValueError, match="Another process"):
        toy(copy, "total_steps=704")


def test_a_folder_with_someone_elses_config_is_left_alone(toy, tmp_path):
    (tmp_path / "config.yaml").write_text("mine: 1")
    with pytest.raises(ValueError, match="not the config of a run"):
        toy(tmp_path)
    assert (tmp_path / "config.yaml").read_text() == "mine: 1"


def test_a_full_disk_stops_the_run_and_keeps_the_checkpoints(toy, unbroken, copy, monkeypatch):
    async def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(ocp.JsonCheckpointHandler, "async_save", full)
    with pytest.raises(RunError, match="the disk is full"):
        toy(copy, "total_steps=704")
    np.testing.assert_equal(arrays(copy), arrays(unbroken))
    assert summary(copy) == summary(unbroken)


def test_steps_schedule_and_names_stay_right_past_three_billion(toy, copy):
    last, done = checkpoints.load_newest(copy / "checkpoints"), 3_000_000_000 // UPDATE
    last.arrays["state-updates"] = np.array([done], np.int32)
    checkpoints.save(copy / "checkpoints", dataclasses.replace(last, env_steps=done * UPDATE), 2)
    results = toy(copy, "total_steps=3000000064")
    assert results.summary["env_steps"] == results.metrics[-1]["env_steps"] == 3_000_000_064
    assert results.metrics[-1]["ppo/lr"] == pytest.approx(2e-3 / (done + 1))
    assert checkpoints.steps_in(copy / "checkpoints") == [3_000_000_064, 3_000_000_000]


def test_intervals_do_not_change_training(toy, unbroken, tmp_path):
    toy(tmp_path, "eval.every_steps=64", "log.every_steps=64")
    np.testing.assert_equal(arrays(tmp_path, "state"), arrays(unbroken, "state"))


def test_init_from_starts_with_another_runs_policy(toy, unbroken, tmp_path):
    toy(tmp_path, f"init_from={unbroken}", "agent.lr=0", "seed=3")
    np.testing.assert_equal(arrays(tmp_path, "state-weights"), arrays(unbroken, "state-weights"))
    toy(tmp_path, "agent.lr=0", "seed=3")
    assert str(unbroken) in (tmp_path / "config.yaml").read_text()
    with pytest.raises(ValueError, match=r"would with: agent.hidden=\[8\]$"):
        toy(tmp_path / "wider", f"init_from={unbroken}", "agent.hidden=[9]")
