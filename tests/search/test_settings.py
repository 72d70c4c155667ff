"""A level brings settings for the search, which must not disturb the runs that make none."""

import shutil
from pathlib import Path

import pytest

from factoriax.errors import InputError
from factoriax.tools.report.reading import read_members
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.runs.planning import unused_search
from factoriax.trainer.storage.folder import RunFolder
from factoriax.trainer.storage.identity import identity_of

RELEASED = Path(__file__).parents[1] / "data" / "run_v1"
SEARCH = "agent.curriculum.source=search"


@pytest.mark.parametrize(
    ("command", "warns"),
    [
        ("level=easy_rocket", False),
        ("level=rocket", False),
        ("level=[mining,easy_rocket]", False),
        (f"level=mining search.steps=5000 {SEARCH}", False),
        ("level=mining search.aim=return", True),
        ("level=easy_rocket search.steps=5000", True),
    ],
)
def test_only_a_users_unused_settings_get_a_warning(command, warns):
    warning = unused_search(load_config(command.split())) or ""
    assert ("search.* is ignored" in warning) == warns


def run_with(path, *overrides):
    folder = RunFolder(shutil.copytree(RELEASED, path))
    folder.write_config(config := load_config(["level=easy_rocket", *overrides]))
    return folder, identity_of(config)


def test_they_count_for_a_resume_and_a_report_only_if_the_run_searches(tmp_path):
    as_released = "search.aim=goal", "search.steps=2e6"
    old, _ = run_with(tmp_path / "plain" / "old", *as_released)
    old.check_fits(run_with(tmp_path / "plain" / "new")[1])
    assert len({repr(m.settings) for m in read_members([tmp_path / "plain"])}) == 1

    old, _ = run_with(tmp_path / "taught" / "old", SEARCH, *as_released)
    with pytest.raises(InputError, match="aim was goal and is now return"):
        old.check_fits(run_with(tmp_path / "taught" / "new", SEARCH)[1])
    assert len({repr(m.settings) for m in read_members([tmp_path / "taught"])}) == 2
