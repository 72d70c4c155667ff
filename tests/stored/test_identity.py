"""What makes two runs the same."""

import dataclasses
import json
from pathlib import Path

import pytest
import yaml

from factoriax import agents, train
from factoriax.errors import InputError
from factoriax.tools.report.reading import read_members
from factoriax.trainer.config.schema import parse_config
from factoriax.trainer.storage.folder import RunFolder
from factoriax.trainer.storage.identity import identity_of
from tests.toy import TOY, UPDATE

PPO = {"_target_": "factoriax.agents.PPO"}
A, B = {"_target_": "gone.A"}, {"_target_": "gone.B"}
SAMPLES = sorted((Path(__file__).parents[1] / "data").rglob("config.yaml"))


def identity(settings):
    return identity_of(parse_config({"agent": PPO} | settings), code={})


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({}, {"run_dir": "a", "log": {"every_steps": 5}, "wandb": {"group": "a"}}),
        ({}, {"total_steps": 5, "devices": 2, "eval": {"episodes": 3}}),
        ({}, {"wrappers": {"a": None}}),
        (
            {"wrappers": {"a": A | {"x": 1, "y": [2]}}},
            {"wrappers": {"a": {"y": (2,), "x": 1.0} | A}},
        ),
        (
            {"reward": {"terms": {"a": 2, "b": None}}},
            {"reward": {"terms": {"b": 1, "a": {"weight": 2.0}}}},
        ),
        ({"agent": PPO | {"network": A}}, {"agent": PPO | {"network": A, "stagger": True}}),
    ],
)
def test_these_are_the_same_run(one, other):
    assert identity(one).changes_from(identity(other)) == []
    assert identity(one).digest == identity(other).digest


@pytest.mark.parametrize(
    ("one", "other", "key"),
    [
        ({}, {"seed": 1}, "seed"),
        ({"wrappers": {"a": A, "b": B}}, {"wrappers": {"b": B, "a": A}}, "wrappers"),
        ({"wrappers": {"a": A}}, {"wrappers": {"a": A | {"x": None}}}, "wrappers.a.x"),
        ({"level": A}, {"level": A | {"x": None}}, "level.x"),
        ({}, {"reward": {"terms": {"time_cost": None}}}, "reward.terms"),
        (
            {"members": {"grid": {"agent": {"lr": [1], "clip": [1]}}}},
            {"members": {"grid": {"agent": {"clip": [1], "lr": [1]}}}},
            "members.grid",
        ),
    ],
)
def test_these_are_other_runs(one, other, key):
    assert f"{key} was" in "; ".join(identity(one).changes_from(identity(other)))
    assert identity(one).digest != identity(other).digest


def test_a_level_file_counts_by_its_contents(tmp_path):
    def on(name, text):
        (tmp_path / name).write_text(text)
        return identity({"level": {"name": "mix", "of": ["mining", str(tmp_path / name)]}})

    first = on("a.yaml", "1")
    assert on("b.yaml", "1") == first and on("a.yaml", "2").changes_from(first)


@pytest.mark.parametrize("file", SAMPLES, ids=lambda file: file.parent.name)
def test_a_stored_run_is_the_same_as_its_own_config(file):
    folder = RunFolder(file.parent)
    today, stored = identity_of(folder.read_config()), folder.identity()
    assert today.settings == stored.settings
    assert today.code.keys() == stored.code.keys()  # a release stored a shorter digest of each
    assert (today.digest, today.changes_from(stored)) == (stored.digest, [])


def test_a_folder_refuses_its_wrappers_in_another_order(tmp_path):
    def with_wrappers(*names):
        stored = RunFolder(SAMPLES[-1].parent).read_config()
        wrappers = {name: {"_target_": "factoriax.Wrapper"} for name in names}
        return dataclasses.replace(stored, wrappers=wrappers)

    folder = RunFolder(tmp_path)
    folder.write_config(with_wrappers("a", "b"))
    (folder.checkpoints / "1").mkdir(parents=True)
    folder.check_fits(identity_of(with_wrappers("a", "b")))
    with pytest.raises(InputError, match=r"wrappers was a\+b and is now b\+a"):
        folder.check_fits(identity_of(with_wrappers("b", "a")))


@pytest.mark.slow
def test_a_run_counts_the_steps_of_the_runs_that_it_starts_from(toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy("first")
    toy("second", "init_from=first")
    toy("third", "init_from=second")
    first, second, third = (member.cost for member in read_members([tmp_path]))
    assert (first.init, second.init, third.init) == (0, first.total, second.total)
    assert json.loads(Path("third/summary.json").read_bytes())["init_steps"] == 2 * first.total


@dataclasses.dataclass(frozen=True, kw_only=True)
class Subclassed(agents.PPO):
    pass


def test_a_plug_in_resumes_when_its_base_class_has_gained_settings(tmp_path):
    command = [*TOY, f"agent._target_={__name__}.Subclassed", f"run_dir={tmp_path}", "trust=true"]
    train([*command, f"total_steps={UPDATE}"])
    stored = yaml.safe_load((tmp_path / "config.yaml").read_bytes())
    for key in ("optimizer", "weight_decay", "schedules"):
        del stored["agent"][key]
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(stored), "utf-8")
    with pytest.raises(InputError, match=r"agent\.optimizer was adam and is now muon"):
        train([*command, "agent.optimizer=muon"])
    assert train([*command, f"total_steps={2 * UPDATE}"]).summary["env_steps"] == 2 * UPDATE
