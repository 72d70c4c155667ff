"""Datasets, read back by Minari and played again in the environment that it recovers."""

import json
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import factoriax
from factoriax.analysis import Recording
from factoriax.engine import Action
from factoriax.tools.cli import main
from factoriax.tools.datasets.drafts import new_draft
from tests.caching.test_keys import LEVEL
from tests.toy import TOY

minari = pytest.importorskip("minari")
ROOT = Path(__file__).parents[2]
ENDING = f"{LEVEL}stop_at_goal: true\n"


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "datasets"


def collected(words, name="mine/test-v0"):
    main(["collect", *words.split(), "--out", name])
    return minari.load_dataset(name)


def assert_minari_records_the_same(dataset):
    """Its own collector plays each episode's seed and actions."""
    collector = minari.DataCollector(dataset.recover_environment(), record_infos=True)
    for episode, about in zip(
        dataset, dataset.storage.get_episode_metadata(range(len(dataset))), strict=True
    ):
        collector.reset(seed=about["seed"])
        for action in episode.actions:
            collector.step(action)
    theirs = collector.create_dataset("mine/theirs-v0")
    for ours, expected in zip(dataset, theirs, strict=True):
        for field in ("observations", "actions", "rewards", "terminations", "truncations"):
            np.testing.assert_allclose(getattr(ours, field), getattr(expected, field), atol=1e-6)
        assert all(map(dataset.observation_space.contains, ours.observations))
        for key in ("action_mask", "score", "success"):
            np.testing.assert_array_equal(ours.infos[key], expected.infos[key])
    assert dataset.total_steps == theirs.total_steps


@pytest.mark.filterwarnings("ignore:.*is set to None")
def test_a_level_files_dataset_repeats_without_the_file():
    (path := Path("mine.yaml")).write_text(ENDING.replace("9", "60"), "utf-8")
    dataset = collected(f"level=file level.path={path} agent=random --episodes 40 --random 0.5")
    path.unlink()
    assert len(dataset) == 40 and "mine/test-v0" in minari.list_local_datasets()
    assert {bool(episode.terminations[-1]) for episode in dataset} == {True, False}
    is_random = np.concatenate([episode.infos["is_random"][1:] for episode in dataset])
    legal = np.concatenate([e.infos["action_mask"][np.arange(len(e)), e.actions] for e in dataset])
    assert 0.4 < is_random.mean() < 0.6 and legal[is_random].all() and not legal.all()
    assert_minari_records_the_same(dataset)


def test_a_runs_policy_plays():
    factoriax.train([*TOY, "total_steps=6400", "agent.lr=0.01", "run_dir=run"])
    dataset = collected("run --episodes 3 --greedy")
    assert [episode.rewards.sum() for episode in dataset] == [5, 5, 5]
    assert dataset.storage.metadata["algorithm_name"] == "ppo"
    other = collected("run agent.gamma=0.5 --episodes 1", "mine/other-v0")
    assert other.env_spec.kwargs["settings"]["agent"]["gamma"] == 0.5


@pytest.mark.slow
@pytest.mark.parametrize("looks_past", [True, False])
def test_only_a_termination_takes_the_potential_back(looks_past):
    level = "level=go_to_machine level.max_timesteps=1 agent=random"
    (episode,) = collected(f"{level} agent.bootstrap_time_limit={looks_past} --episodes 1")
    assert (episode.truncations[0], episode.terminations[0]) == (looks_past, not looks_past)
    assert (episode.rewards[0] < -0.05) != looks_past


def test_it_is_refused_without_jit(capsys):
    with jax.disable_jit(), pytest.raises(SystemExit, match="2"):
        collected("level=mining agent=random")
    assert "JAX_DISABLE_JIT" in capsys.readouterr().err


def test_a_draft_is_removed_once_its_process_has_gone(tmp_path):
    (left := tmp_path / ".draft-killed" / "dataset").mkdir(parents=True)
    with new_draft(tmp_path) as first, new_draft(tmp_path) as second:
        assert first.exists() and second.exists() and not left.parent.exists()
    assert not list(tmp_path.glob(".*"))


TOY_EPISODES = [word for word in TOY if word.startswith("level")] + ["agent=random"]


def test_a_signal_leaves_no_draft(datasets, monkeypatch):
    from minari.dataset.minari_storage import MinariStorage

    monkeypatch.setattr(
        MinariStorage, "update_metadata", lambda *_: signal.raise_signal(signal.SIGTERM)
    )
    monkeypatch.setattr("factoriax.trainer.host.signals.abandon", lambda *_: None)
    with pytest.raises(SystemExit, match="143"):
        collected(" ".join(TOY_EPISODES))
    assert not list(datasets.iterdir())


FULL_DISK = """
import resource, sys
from factoriax.tools.cli import main
from factoriax.tools.datasets import writing

def require_room(*given, own=writing._require_room):
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    if sys.argv[1] == "foreseen":
        own(*given)

writing._require_room = require_room
main(["collect", *sys.argv[2:], "--out", "a-v0"])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("kind", ["foreseen", "sudden"])
def test_a_write_that_fails_ends_in_one_line_and_leaves_nothing(kind, datasets):
    line = [sys.executable, "-c", FULL_DISK, kind, "level=mining", "agent=random"]
    done = subprocess.run(line, capture_output=True, text=True, timeout=600)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert (
        done.stderr.splitlines()[-1] == f"Error: Cannot save {datasets / 'a-v0'}: File too large."
    )
    assert not list(datasets.iterdir())


def test_recordings_are_shown_as_the_settings_say(capsys):
    Path("mine.yaml").write_text(ENDING, "utf-8")
    env, params = factoriax.make("mine.yaml")
    start = env.reset(np.zeros(2, np.uint32))[1]
    Recording.from_actions(env, params, start, [Action.FACE_LEFT, Action.MINE]).save("won.npz")
    Recording.from_actions(env, params, start, [Action.FACE_LEFT]).save("left.npz")
    level = "won.npz left.npz level=file level.path=mine.yaml"
    won, left = collected(f"{level} reward=sparse observation=x_ray_global observation.targets=1")
    assert won.observations.shape == (3, 2 * 10 + 81 + 10) and won.rewards.tolist() == [0, 1]
    assert (won.terminations.tolist(), won.truncations.any()) == ([False, True], False)
    assert (left.terminations.tolist(), left.truncations.tolist()) == ([False], [True])
    with pytest.raises(SystemExit):
        collected(f"{level} level.max_timesteps=5", "other-v0")
    assert "not under these settings" in capsys.readouterr().err
    assert list(minari.list_local_datasets()) == ["mine/test-v0"]


def test_a_spec_in_format_1_still_opens():
    import gymnasium

    spec = (ROOT / "tests" / "data" / "dataset_spec_v1.json").read_text("utf-8")
    env = gymnasium.make(gymnasium.envs.registration.EnvSpec.from_json(spec))
    assert json.loads(spec)["kwargs"]["version"] == 1
    assert env.observation_space.shape == (3 * 5 * 5 + 72,)
    assert env.unwrapped.params.max_timesteps == 9


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("level=mining --out a-v0", "has to be trained first"),
        ("level=mining agent=random --out ../a-v0", "takes a Minari name"),
        ("level=mining agent=random --out a", "takes a Minari name"),
        ("level=mining agent=random --out taken-v0", "exists"),
        ("level=mining agent=random seed=1 --out a-v0", "no use for seed"),
        ("level=mining agent=random --random nan --out a-v0", "from 0 to 1"),
        ("level=mining agent=random --episodes 0 --out a-v0", "--episodes must be"),
        ("level=mining agent=random --best --out a-v0", "--best has no meaning"),
        ("level=team_mining agent=random --out a-v0", "one player's"),
        ("level=mining agent=random --greedy --out a-v0", "--greedy has no meaning"),
        ("nowhere --out a-v0", "is no file"),
    ],
)
def test_bad_input_is_refused(words, cause, datasets, capsys):
    (datasets / "taken-v0").mkdir(parents=True)
    with pytest.raises(SystemExit, match="2"):
        main(["collect", *words.split()])
    assert cause in capsys.readouterr().err
    assert [path.name for path in datasets.iterdir()] == ["taken-v0"]


@pytest.mark.slow
def test_behaviour_cloning_succeeds_on_new_layouts():
    dataset = collected("level=put_near agent=scripted --episodes 2000 --seed 5")
    example = runpy.run_path(shutil.copy(ROOT / "examples" / "behaviour_cloning.py", "."))
    assert example["success_rate"](example["cloned"](dataset), dataset.recover_environment()) >= 0.9
