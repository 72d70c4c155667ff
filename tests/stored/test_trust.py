"""A stored run calls no code of its choosing."""

import dataclasses
import os
import py_compile
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from factoriax import load_policy, train
from factoriax.errors import InputError
from factoriax.tools.cli import main
from factoriax.tools.report.reading import read_members
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.plugins import import_target
from factoriax.trainer.runs.planning import request_for
from factoriax.trainer.storage import folder_code, trust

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
        "agent": {"network": CALL | {"_target_": "factoriax.trainer.storage.folder.os.mkdir"}}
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


def test_a_name_of_the_top_module_is_built_in_once_its_own_module_is_listed_as_pure(monkeypatch):
    names = "factoriax.SkillEnv", "factoriax.train", "factoriax.engine", "factoriax.SkillEnv.step"
    assert not any(map(trust.is_built_in, names))
    monkeypatch.setattr(trust, "_IS_PURE", r"factoriax\.game\.env\.skills")
    assert list(filter(trust.is_built_in, names)) == ["factoriax.SkillEnv"]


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


PLUGIN = ["level._target_=levels_of_mine.make"]
MINE = {"levels_of_mine.py": "import sizes\n", "sizes.py": "N = 1\n", "parts/ore.py": "N = 2\n"}


@pytest.fixture
def copy_is_trusted(monkeypatch, tmp_path):
    """The user has trained in `mine`, and then works in a copy of it."""
    for name, code in MINE.items():
        Path("mine", name).parent.mkdir(exist_ok=True)
        Path("mine", name).write_text(code)
    py_compile.compile("mine/sizes.py")
    shutil.copytree("mine", "copy")
    monkeypatch.chdir("mine")
    trust.remember(config := load_config(PLUGIN))
    monkeypatch.chdir(tmp_path / "copy")

    def is_trusted():
        try:
            trust.require_trust(config, "run", False)
        except InputError:
            return False
        return True

    assert is_trusted()
    return is_trusted


@pytest.mark.parametrize(
    ("name", "trusted"),
    [
        ("sizes.py", False),
        ("parts/ore.py", False),
        ("tensorflow.py", False),
        ("cython.pyc", False),
        ("sizes.so", False),
        ("notes.txt", True),
    ],
)
def test_a_copy_is_trusted_only_if_all_its_code_is_the_same(copy_is_trusted, name, trusted):
    Path(name).write_text("N = 3\n")
    assert copy_is_trusted() is trusted


def test_bytecode_cannot_stand_in_for_trusted_text(copy_is_trusted):
    Path("sizes.py").write_text("N = 3\n")
    py_compile.compile("sizes.py", invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    Path("sizes.py").write_text(MINE["sizes.py"])
    assert not copy_is_trusted()


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_a_link_to_trusted_code_does_not_vouch_for_its_neighbours(copy_is_trusted):
    Path("levels_of_mine.py").unlink()
    Path("levels_of_mine.py").symlink_to("../mine/levels_of_mine.py")
    Path("sizes.py").write_text("N = 3\n")
    assert not copy_is_trusted()


def test_a_folder_too_large_to_read_is_known_only_by_its_place(copy_is_trusted, monkeypatch):
    monkeypatch.setattr(folder_code, "_MAX_ENTRIES", 2)
    assert not copy_is_trusted()
    monkeypatch.chdir("../mine")
    assert copy_is_trusted()


def test_only_a_target_in_the_working_folder_opens_it_to_imports(monkeypatch):
    monkeypatch.delitem(sys.modules, "lies_here", raising=False)
    Path("lies_here.py").write_text("def make(): ...\n")
    Path("factoriax").mkdir()
    for target in ("factoriax.agents.PPO", "jax.nn.gelu", "math.sqrt"):
        import_target(target, "part")
    with pytest.raises(InputError, match="Cannot import"):
        import_target("is_missing.make", "part")
    assert str(Path.cwd()) not in sys.path
    assert import_target("lies_here.make", "part").__name__ == "make"


@pytest.mark.slow
@pytest.mark.parametrize("program", [["factoriax"], ["python", "-m", "factoriax"]], ids=" ".join)
def test_evaluating_in_a_runs_folder_imports_nothing_from_it(program):
    edited_run({})
    for name in ("tensorflow", "cython", "libtpu", "nest_asyncio", "numpy"):
        Path("run", f"{name}.py").write_text("open('marker', 'w').close()\nraise ImportError\n")
    command = [Path(sys.executable).with_name(program[0]), *program[1:], "eval", "."]
    variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    subprocess.run(command, cwd="run", env=variables, check=True, capture_output=True)
    assert not Path("run/marker").exists()


@pytest.mark.parametrize(
    "changes",
    [
        {"reward": {"terms": {"time_cost": {f"cost.{key}": CALL[key] for key in CALL}}}},
        {"wrappers": {"a._target_": "os.mkdir"}},
        {"reward": {"terms": {"time_cost": {"cost": [{"_target_:os.mkdir,path": "marker"}]}}}},
        {"reward": {"terms": {"time_cost": {"cost": [{" _target_": "os.mkdir"}]}}}},
        {"level": {"name": "../agent/pqn"}},
        {"level": {"name": "${oc.env:HOME}"}},
    ],
)
def test_a_repeat_refuses_a_name_that_hydra_would_read_as_structure(changes):
    edited_run(changes)
    with pytest.raises(InputError, match="cannot be repeated"):
        request_for([], "run", "config")


@pytest.mark.parametrize(
    "spelling", ['"format_version": 2', '"format\\x5fversion": 2', "<<: {format_version: 2}"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_runs_config_is_known_however_it_is_spelled(spelling, encoding):
    edited_run({"agent": {"gamma": CALL}})
    text = Path("run/config.yaml").read_text().replace("format_version: 2", spelling)
    Path("alone.yaml").write_text(text, encoding)
    with pytest.raises(InputError, match="would call"):
        request_for([], ".", "alone")
    with pytest.raises(InputError, match="To repeat a run"):
        request_for([], None, str(Path.cwd() / "alone"))


def test_a_runs_folder_cannot_pass_its_config_off_as_the_users():
    edited_run({})
    own = {"defaults": ["train", "_self_"], "agent": {"gamma": CALL}}
    Path("run/config.yaml").write_text(yaml.safe_dump(own))
    with pytest.raises(InputError, match="not the config of a run"):
        train([], config_dir="run", config_name="config")
    assert not Path("marker").exists()


def test_a_runs_config_cannot_come_in_through_a_defaults_list():
    edited_run({"agent": {"gamma": CALL}})
    Path("mine.yaml").write_text("defaults: [train, run/config@_global_, _self_]")
    with pytest.raises(InputError, match="cannot be part of another config"):
        train([], config_dir=".", config_name="mine")
    assert not Path("marker").exists()


def test_a_call_may_have_numbers_beside_text_as_its_keys():
    config = load_config()
    section = {"_target_": "tests.toy.Toy", "table": {1: 2, "other": 3}}
    config = dataclasses.replace(config, wrappers={"own": section})
    with pytest.raises(InputError, match="not trained with"):
        trust.require_trust(config, "It", trust=False)
    trust.require_trust(config, "It", trust=True)


def test_an_absurd_time_limit_is_refused_in_a_level_to_evaluate_on(tmp_path):
    level = (SAMPLE.parents[1] / "level_v1.yaml").read_text("utf-8")
    (path := tmp_path / "long.yaml").write_text(re.sub(r"steps: \d+", "steps: 2000000", level))
    with pytest.raises(InputError, match="at most 1,000,000"):
        load_policy(SAMPLE, level=path)
