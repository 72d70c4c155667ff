"""Studies that really train, in processes of their own."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from factoriax.trainer.storage.checkpoints import steps_in
from tests.toy import TOY

optuna = pytest.importorskip("optuna", minversion="5")
pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
STUDY = "train.py", "sweep=optuna", *TOY, "agent.epochs=2", "agent.optimizer=adam", "devices=1"


def start(folder, *words, **keys):
    command = [*STUDY, f"run_dir={folder}", *words, *(f"hydra.sweeper.{k}={keys[k]}" for k in keys)]
    return subprocess.Popen(
        [sys.executable, *command],
        cwd=ROOT,
        env=os.environ | {"PYTHONUTF8": "1", "PYTHONPATH": str(ROOT)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


def finish(process):
    try:
        output, _ = process.communicate(timeout=400)
    finally:
        process.kill()
    assert process.returncode == 0, output
    return output


def trials_in(folder, storage=None):
    journal = optuna.storages.journal.JournalFileBackend
    storage = storage or optuna.storages.JournalStorage(journal(str(folder / "study.log")))
    return optuna.load_study(study_name="factoriax", storage=storage).trials


def read(file):
    return (json.loads if file.suffix == ".json" else yaml.safe_load)(file.read_bytes())


@pytest.mark.guard
def test_members_are_trials_that_are_pruned_fail_or_win_by_themselves(tmp_path):
    words = "total_steps=2560", "objective=steps_to_target", "agent.lr=0.03,1e-5,1e30"
    keys = {"n_trials": 8, "side_by_side": 2, "finalists": 1, "finalist_seeds": 1}
    output = finish(start(tmp_path, *words, **keys, **{"start.agent.lr": 0.03}))
    assert "Traceback" not in output
    ends = {0.03: set(), 1e-5: set(), 1e30: set()}
    for trial in trials_in(tmp_path):
        ends[trial.params["agent.lr"]].add(trial.state.name)
        if trial.state.name != "FAIL":
            summary = read(tmp_path / trial.user_attrs["run"] / "summary.json")
            assert (trial.state.name == "PRUNED") <= (summary["stopped"] == "callback")
            if trial.state.name == "COMPLETE":
                assert trial.value == summary["members"][trial.number % 2]["objective"]
    assert ("COMPLETE" in ends[0.03], "PRUNED" in ends[1e-5], ends[1e30]) == (True, True, {"FAIL"})
    results = read(tmp_path / "optimization_results.yaml")
    assert "agent.lr=0.03" in results["command"]
    fresh = read(tmp_path / "finalists" / "0" / "summary.json")
    assert results["finalists"][0]["values"] == [fresh["objective"]]


def test_a_killed_study_resumes_its_trial_from_a_checkpoint(tmp_path):
    words = "total_steps=64000", "checkpoint.every_steps=6400"
    process = start(tmp_path, *words, n_trials=1, finalists=0)
    while not steps_in(tmp_path / "0" / "checkpoints"):
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.01)
    process.kill()
    process.communicate()
    output = finish(start(tmp_path, *words, n_trials=1, finalists=0))
    assert "Resuming from step" in output
    assert "Warning" not in output
    (trial,) = trials_in(tmp_path)
    assert trial.value == read(tmp_path / "0" / "summary.json")["objective"]


def test_workers_with_one_seed_share_a_database_and_draw_different_trials(tmp_path):
    storage = f"sqlite:///{(tmp_path / 'study.db').as_posix()}"
    keys = {"n_trials": 2, "finalists": 0, "storage": storage}
    workers = [start(tmp_path, "total_steps=640", **keys) for _ in range(2)]
    assert any("The winner is" in output for output in [*map(finish, workers)])
    trials = trials_in(tmp_path, storage)
    assert len({trial.params["agent.lr"] for trial in trials}) == len(trials) == 4
    assert len({trial.user_attrs["worker"] for trial in trials}) == 2
    assert all(trial.state.is_finished() for trial in trials)


@pytest.mark.skipif(sys.platform == "win32", reason="submitit needs POSIX signals")
def test_a_launcher_starts_workers_that_divide_the_trials(tmp_path):
    pytest.importorskip("submitit")
    words = "total_steps=640", "hydra/launcher=submitit_local"
    output = finish(start(tmp_path, *words, n_trials=3, n_jobs=2, finalists=0))
    trials = trials_in(tmp_path)
    assert (len(trials), len({trial.user_attrs["worker"] for trial in trials})) == (3, 2)
    assert read(tmp_path / "optimization_results.yaml")["command"] in output
