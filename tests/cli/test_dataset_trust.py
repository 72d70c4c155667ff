"""Another person's dataset leads to no code of their choosing."""

import json
import sys
from pathlib import Path

import pytest

from factoriax.errors import InputError
from factoriax.tools.cli import main
from factoriax.trainer.storage import trust

minari = pytest.importorskip("minari")
gymnasium = pytest.importorskip("gymnasium")
environment = pytest.importorskip("factoriax.datasets.environment")
SPEC = Path(__file__).parents[1] / "data" / "dataset_spec_v1.json"
CALL = {"_target_": "os.mkdir", "path": "marker"}
PLUGIN = "def nothing(prev_state, new_state, params):\n    return 0.0\n"


@pytest.fixture(autouse=True)
def new_user(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(trust, "_in_this_process", set())
    monkeypatch.setattr(sys, "path", [*sys.path])


def made(settings, **arguments):
    spec = json.loads(SPEC.read_bytes())
    spec["kwargs"]["settings"] |= settings
    spec["kwargs"] |= arguments
    return gymnasium.make(gymnasium.envs.registration.EnvSpec.from_json(json.dumps(spec)))


@pytest.mark.parametrize(
    "settings",
    [
        {"level": CALL},
        {"observation": CALL},
        {"wrappers": {"a": CALL}},
        {"reward": {"terms": {"time_cost": {"cost": CALL}}}},
    ],
)
def test_a_spec_makes_no_call_and_cannot_vouch_for_itself(settings):
    with pytest.raises(InputError, match=r"dataset would call 'os.mkdir'.*trust_dataset"):
        made(settings)
    with pytest.raises(TypeError, match="trust"):
        made(settings, trust=True)
    assert not Path("marker").exists()


def test_a_spec_reads_no_file_of_the_users():
    with pytest.raises(InputError, match="lacks its level file"):
        made(
            {"level": {"name": "file", "path": str(SPEC.with_name("level_v2.yaml"))}},
            level_file=None,
        )


@pytest.mark.slow
def test_its_collector_recovers_a_plugin_and_others_once_they_trust_it(monkeypatch, tmp_path):
    Path("pays_nothing.py").write_text(PLUGIN)
    words = "level=mining level.max_timesteps=4 agent=random reward._target_=pays_nothing.nothing"
    main(["collect", *words.split(), "--episodes", "1", "--out", "mine/own-v0"])
    dataset = minari.load_dataset("mine/own-v0")
    assert not dataset.storage.metadata.get("requirements")  # Minari would say to pip install them
    dataset.recover_environment()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another's"))
    trust._in_this_process.clear()
    with pytest.raises(InputError, match="would call"):
        dataset.recover_environment()
    environment.trust_dataset(dataset)
    assert dataset.recover_environment().unwrapped.params.max_timesteps == 4
