"""Runs that a release stored, one for each kind of network, bonus and curriculum."""

import json
import shutil
from pathlib import Path

import jax
import pytest

from factoriax import train
from factoriax.tools.report.groups import by_level
from factoriax.tools.report.reading import read_members
from factoriax.trainer.building.environments import build_tasks, spelled_out
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.storage.folder import RunFolder
from tests.runs.choices import choices
from tests.runs.test_processes import finish, start

SAMPLES = sorted(path.parent for path in Path(__file__).parents[1].glob("data/*/*/choices.json"))
AS_RELEASED = "agent.gated_recall=false"  # gives a new run of `ppo_gru` the network of the samples
each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda s: f"{s.parent.name}-{s.name}")


def command_of(sample):
    return (sample / "command.txt").read_text(encoding="utf-8").split()


def training_rows(folder):
    rows = RunFolder(folder).rows()
    return [{k: v for k, v in row.items() if not k.startswith("eval/")} for row in rows]


@each_sample
def test_it_loads_and_chooses_the_same_actions(sample):
    assert choices(sample) == json.loads((sample / "choices.json").read_bytes())


@pytest.mark.slow
@pytest.mark.guard
@each_sample
def test_it_resumes_from_half_way_as_its_release_went_on(sample, tmp_path):
    folder = shutil.copytree(sample, tmp_path / "run")
    shutil.rmtree(folder / "checkpoints" / "2560")
    (folder / "summary.json").unlink()
    results = train([*command_of(sample), f"run_dir={folder}"])
    assert results.summary["env_steps"] == 2560
    for row, stored in zip(training_rows(folder), training_rows(sample), strict=True):
        assert row == pytest.approx(stored, rel=1e-3, abs=1e-5)


def test_a_run_of_format_1_reports_in_one_group_with_a_new_one(tmp_path):
    old = next(sample for sample in SAMPLES if sample.name == "gru")
    config = load_config([*command_of(old), AS_RELEASED])
    shutil.copytree(old, tmp_path / "old")
    new = RunFolder(shutil.copytree(old, tmp_path / "new"))
    new.write_config(spelled_out(config, build_tasks(config)))
    ((group,),) = by_level(read_members([tmp_path])).values()
    assert group.runs == ["new", "old"]


@pytest.mark.slow
@pytest.mark.guard
def test_with_64_bit_types_a_run_trains_and_a_policy_acts_as_without(tmp_path):
    sample = next(sample for sample in SAMPLES if sample.name == "gru")
    command = ["train.py", *command_of(sample), AS_RELEASED, f"run_dir={tmp_path}"]
    assert "64-bit types are off" in finish(start(*command, JAX_ENABLE_X64="1"))
    for row, stored in zip(training_rows(tmp_path), training_rows(sample), strict=True):
        assert row == pytest.approx(stored, rel=1e-3, abs=1e-5)
    with jax.enable_x64(True):
        assert choices(sample) == json.loads((sample / "choices.json").read_bytes())
