"""A stored run calls no code of its choosing."""

import shutil
import sys
from pathlib import Path

import pytest
import yaml

from factoriax import load_policy, train
from factoriax.cli import main
from factoriax.config.loading import load_config
from factoriax.errors import InputError
from factoriax.storage import trust
from factoriax.storage.reporting import read_members

SAMPLE = Path(__file__).parents[1] / "data" / "runs_v2" / "transformer"
CALL = {"_target_": "os.mkdir", "path": "marker"}
OPEN_WORLD = "factoriax.levels.open_world.open_world"
PLACES = {
    "a built-in level's argument": {"level": {"_target_": OPEN_WORLD, "anything": CALL}},
    "a level of a mix": {"level": {"name": "mix", "of": [CALL, "mining"]}},
    "the observation": {"observation": {"name": None, **CALL}},
    "a reward's argument": {"reward": {"terms": {"time_cost": {"cost": CALL}}}},
    "a list in the agent": {"agent": {"hidden": [CALL]}},
    "through our modules": {
        "agent": {"network": CALL | {"_target_": "factoriax.storage.folder.os.mkdir"}}
    },
}


@pytest.fixture(autouse=True)
def new_user(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(trust, "_in_this_process", set())
    monkeypatch.setattr(sys, "path", [*sys.path])


def edited_run(changes):
    file = shutil.copytree(SAMPLE, Path("run")) / "config.yaml"
    config = yaml.safe_load(file.read_bytes())
    for key, value in changes.items():
        config[key] = config[key] | value if key in config else value
    file.write_text(yaml.safe_dump(config, sort_keys=False))


@pytest.mark.parametrize("place", PLACES)
def test_no_way_of_loading_a_run_calls_what_it_names(place, capsys):
    edited_run(PLACES[place])
    for load in (
        lambda: load_policy("run"),
        lambda: train(["run_dir=run", "total_steps=5120"]),
        lambda: train(["level=mining", "init_from=run"]),
        lambda: train([], config_dir="run", config_name="config"),
    ):
        with pytest.raises(InputError, match=r"would call .*os.mkdir.*--trust"):
            load()
    with pytest.raises(SystemExit):
        main(["eval", "run"])
    assert "would call" in capsys.readouterr().err
    assert len(read_members([Path("run")])) == 1
    assert not Path("marker").exists()


def test_a_run_cannot_vouch_for_itself():
    edited_run({"trust": True})
    with pytest.raises(InputError, match="Unknown key 'trust'"):
        load_policy("run")


@pytest.mark.parametrize(
    ("target", "ours"),
    [
        ("factoriax.agents.PQN", True),
        ("factoriax.agents.networks.GatedTransformerXL", True),
        ("factoriax.agents.starts.Learnability", True),
        ("factoriax.engine.rewards.time_cost", True),
        ("factoriax.agents.base.np.save", False),
        ("factoriax.agents.base.Decoder", False),
        ("factoriax.agents.PPO.__init__.__globals__.get", False),
        ("factoriax.train", False),
        (["os.mkdir"], False),
    ],
)
def test_only_our_pure_parts_are_built_in(target, ours):
    assert trust.is_built_in(target) is ours


def test_trust_lasts_and_covers_those_arguments_of_that_code(monkeypatch, tmp_path):
    def is_trusted(*overrides, said=False):
        trust._in_this_process.clear()
        config = load_config(["level._target_=levels_of_mine.make", *overrides])
        try:
            trust.require_trust(config, Path("run"), said)
        except InputError:
            return False
        return True

    def work_in(folder, code, path=tuple(sys.path)):
        sys.path[:] = path  # as in a new process
        (tmp_path / folder).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / folder)
        Path("levels_of_mine.py").write_text(code)

    work_in("mine", "first")
    assert not is_trusted()
    assert is_trusted(said=True)
    assert is_trusted("seed=3")
    assert not is_trusted("level.path_to_delete=elsewhere")
    work_in("mine", "edited")
    assert is_trusted()
    work_in("moved", "first")
    assert is_trusted()
    work_in("downloaded", "a stranger's")
    assert not is_trusted()
