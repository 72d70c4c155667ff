"""Where a command has the last word over the run that it resumes or repeats."""

import dataclasses
import shutil
from pathlib import Path

import pytest

from factoriax.errors import InputError
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.config.schema import WandbConfig
from factoriax.trainer.runs.earlier import with_earlier_settings
from factoriax.trainer.runs.planning import request_for
from factoriax.trainer.storage.folder import RunFolder

SAMPLE = Path(__file__).parents[1] / "data" / "runs_v2" / "pqn_gru"


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SAMPLE, "run")


def store(*overrides):
    RunFolder("run").write_config(load_config(["agent=pqn", *overrides]))


def resumed(*overrides):
    return with_earlier_settings(load_config(["run_dir=run", "trust=true", *overrides]))


def repeated(*overrides):
    return load_config(*request_for(["trust=true", *overrides], "run", "config"))


@pytest.mark.parametrize("again", [resumed, repeated])
def test_only_the_user_chooses_where_wandb_uploads(again, capsys):
    store("wandb.mode=online", "wandb.entity=stranger", "wandb.project=theirs", "wandb.tags=[a]")
    usual = WandbConfig(tags=("a",))
    assert again().wandb == usual
    assert "wandb.entity='stranger' wandb.project='theirs' is left out" in capsys.readouterr().err
    assert again("wandb.project=mine").wandb == dataclasses.replace(usual, project="mine")
    assert "wandb.project" not in capsys.readouterr().err


def test_a_runs_folder_cannot_choose_through_wandbs_own_file(monkeypatch):
    monkeypatch.chdir("run")
    Path("wandb").mkdir(exist_ok=True)
    Path("wandb/settings").write_text("[default]\nentity = stranger\n")
    with pytest.raises(InputError, match="would choose where W&B uploads"):
        with_earlier_settings(load_config(["run_dir=."]))


@pytest.mark.parametrize("again", [resumed, repeated])
@pytest.mark.parametrize(
    ("typed", "order"),
    [
        ("c._target_=my.C b._target_=my.B a._target_=my.A", "cba"),
        ("c={_target_:my.C} a={_target_:my.A}", "cba"),
        ("d._target_=my.D c._target_=my.C", "abdc"),
        ("a._target_=my.A c._target_=my.C", "abc"),
        ("c.chance=0.1 a.chance=0.1", "abc"),
    ],
)
def test_wrappers_that_are_named_again_take_the_commands_order(again, typed, order):
    store(*(f"wrappers.{name}._target_=my.{name.upper()}" for name in "abc"))
    wrappers = again(*(f"wrappers.{word}" for word in typed.split())).wrappers
    targets = [section["_target_"] for section in wrappers.values()]
    assert targets == [f"my.{name.upper()}" for name in order]


def test_a_resume_keeps_the_commands_order_of_a_grid():
    grid = ["members.grid.agent.lr=[0.1,0.2]", "members.grid.agent.gamma=[0.5,0.9]"]
    store(*grid)
    assert list(resumed(grid[0]).members.grid["agent"]) == ["lr", "gamma"]
    assert list(resumed(*grid[::-1]).members.grid["agent"]) == ["gamma", "lr"]
