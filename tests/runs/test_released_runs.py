"""Runs that a release stored, one for each kind of network, bonus and curriculum."""

import json
import shutil
from pathlib import Path

import pytest

from factoriax.agents import train
from factoriax.runs.folder import RunFolder
from tests.runs.choices import choices

SAMPLES = sorted(path.parent for path in Path(__file__).parents[1].glob("data/*/*/choices.json"))
each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda s: f"{s.parent.name}-{s.name}")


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
    command = (sample / "command.txt").read_text(encoding="utf-8").split()
    results = train([*command, f"run_dir={folder}"])
    assert results.summary["env_steps"] == 2560
    for row, stored in zip(training_rows(folder), training_rows(sample), strict=True):
        assert row == pytest.approx(stored, rel=1e-3, abs=1e-5)
