"""What was stored under version 1 of the rules, where `keep_surplus` jammed this furnace."""

import shutil
from pathlib import Path

import pytest

from factoriax import train
from factoriax.analysis import Recording
from factoriax.engine import ItemType
from factoriax.trainer.building.environments import build_tasks
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.storage.folder import RunFolder
from factoriax.trainer.storage.migrations import migrated_config

DATA = Path(__file__).parents[1] / "data"
SAMPLE = DATA / "rules_v1"
RECORDINGS = [(SAMPLE / "episode.npz", 1, 1), (DATA / "recording_v3.npz", 2, 5)]
COMMAND = [
    *(SAMPLE / "command.txt").read_text("utf-8").split(),
    f"level.path={SAMPLE}/furnace.yaml",
]


@pytest.mark.parametrize(("path", "version", "plates"), RECORDINGS)
def test_a_recording_keeps_its_rules_when_it_is_saved_again(tmp_path, path, version, plates):
    Recording.load(path).save(tmp_path / "again.npz")
    again = Recording.load(tmp_path / "again.npz")
    assert (again.params.rules_version, again.scores[-1]) == (version, plates)


@pytest.mark.slow
@pytest.mark.parametrize(("path", "version", "plates"), RECORDINGS)
def test_a_recording_replays_as_it_was_made(path, version, plates):
    recording = Recording.load(path)
    replayed = recording.states().memory.produced[1:, ItemType.IRON_PLATE]
    assert replayed.tolist() == recording.scores.tolist() and replayed[-1] == plates


def test_a_stored_run_keeps_its_rules_and_a_new_one_has_todays():
    configs = RunFolder(SAMPLE / "run").read_config(), load_config(COMMAND)
    assert [build_tasks(config)[0].params.rules_version for config in configs] == [1, 2]


@pytest.mark.parametrize(
    ("level", "is_earlier"),
    [
        ({"name": "assembler_production"}, True),
        ({"name": "open_world"}, True),
        ({"name": "mix", "of": ["mining", {"name": "file", "path": "a.yaml"}]}, True),
        ({"name": "mine", "_target_": "own.level"}, True),
        ({"name": "fill_pallet"}, False),
        ({"name": "rocket"}, False),
        ({"name": "mix", "of": ["factory_haul", "factory_smelt"]}, False),
    ],
)
def test_only_a_level_that_could_jam_is_marked_so_that_other_runs_still_compare(level, is_earlier):
    stored = {"level": level, "agent": {"_target_": "factoriax.agents.PPO"}}
    migrated = migrated_config(stored, 2)["level"]
    assert migrated == level | ({"rules_version": 1} if is_earlier else {})


def test_a_mix_hands_its_rules_to_its_levels():
    config = load_config(["level=[assembler_production,fill_pallet]", "level.rules_version=1"])
    assert [task.params.rules_version for task in build_tasks(config)] == [1, 1]


@pytest.mark.slow
def test_a_stored_run_resumes_under_its_own_rules(tmp_path):
    folder = shutil.copytree(SAMPLE / "run", tmp_path / "run")
    summary = train([*COMMAND, "total_steps=768", f"run_dir={folder}"]).summary
    assert (summary["env_steps"], summary["eval"]["score"]) == (768, 1)
    assert RunFolder(folder).read_config().level.rules_version == 1
