"""What a kept program's key covers, and what it leaves out."""

import os
import sys
import types
import zlib

import jax
import numpy as np
import pytest

import factoriax
from factoriax.common import sources
from factoriax.common.compiling import QUICK
from factoriax.common.equality import digest
from factoriax.trainer.building.algorithms import bound
from factoriax.trainer.building.members import hyperparameters_of
from factoriax.trainer.caching import store
from factoriax.trainer.caching.programs import staged
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.loop.learner import static_parts
from factoriax.trainer.runs.planning import make_plan
from tests.toy import TOY

LEVEL = """version: 2
steps: 9
map: |
  I@
legend: {I: {block: iron, ore: 5}}
goal: {holds: iron_ore}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(store, "running_code", lambda: "the same")  # pytest imports as it goes
    with store.keeping():
        yield tmp_path / "factoriax" / "programs"


def key(*overrides):
    config = load_config([word for part in overrides for word in part.split()])
    plan = make_plan(config)
    config, algorithm, tasks = plan.settings, plan.algorithm, plan.tasks
    algorithm = bound(algorithm, tasks, None)
    return store.path_for(static_parts(algorithm, tasks, hyperparameters_of(config, algorithm)))


def test_every_static_setting_has_a_program_of_its_own():
    settings = [
        *("", "reward=dense", "observation.radius=2", "level.max_timesteps=7", "skills=true"),
        *("level.layout=fixed", "level.players=2", "+reward.terms.time_cost.cost=0.5"),
        *("+reward.terms.time_cost.cost=0.25", "agent.hidden=[8]", "agent.epochs=3", "agent=pqn"),
        *("agent.bonus=rnd", "agent.bootstrap_time_limit=false", "agent.curriculum.source=own"),
    ]
    keys = [key("level=mining", setting) for setting in settings]
    assert None not in keys and len(set(keys)) == len(keys)


def test_seeds_budgets_and_traced_numbers_share_one():
    others = "seed=3 num_seeds=2 total_steps=1e5 agent.lr=0.1 agent.gamma=0.5 wandb.mode=disabled"
    assert key("level=mining", others) == key("level=mining")


@pytest.mark.parametrize(
    "level", ["rocket", "team_relay", "factory_repair", "[put_near,belt_line]"]
)
def test_built_in_levels_are_kept(level):
    assert key(f"level={level}") is not None


def test_each_edit_of_a_level_file_counts(tmp_path):
    edits = ("", ""), ("9", "8"), ("I@", "@I"), ("5", "6"), ("iron_ore", "iron_ore, count: 2")
    keys = []
    for edit in (*edits, ("", "")):
        (path := tmp_path / "mine.yaml").write_text(LEVEL.replace(*edit), "utf-8")
        keys.append(key(f"level=file level.path={path}"))
    assert None not in keys and len(set(keys)) == len(edits) and keys[0] == keys[-1]


def test_a_users_code_is_never_kept():
    assert key(*TOY) is None
    assert store.path_for(lambda: 1) is None


def test_nothing_is_kept_where_jaxs_cache_is_off_as_it_is_on_several_hosts():
    jax.config.update("jax_enable_compilation_cache", False)
    path = store.path_for(1)
    jax.config.update("jax_enable_compilation_cache", True)
    assert path is None and store.path_for(1)


def test_the_processor_and_the_compilers_settings_count(monkeypatch):
    keys = [store.path_for(1)]
    with jax.default_matmul_precision("bfloat16"):
        keys.append(store.path_for(1))
    monkeypatch.setenv("XLA_FLAGS", "--xla_cpu_enable_fast_math=true")
    keys.append(store.path_for(1))
    monkeypatch.setattr(store, "_processor", lambda: ["another"])
    keys.append(store.path_for(1))
    assert len(set(keys)) == 4


def test_parts_that_are_equal_in_python_and_act_otherwise_are_told_apart():
    parts = [1, 1.0, True, np.int32(1), np.float32(1), (1,), [1], {1}, np.ones((1, 1), "f"), "1"]
    assert len({digest(part, id) for part in parts}) == len(parts)


def test_a_value_is_worked_out_once_and_again_if_its_entry_is_damaged(folder):
    calls = []

    def count():
        return store.kept(lambda: calls.append(1) or len(calls), by="count")

    assert [count(), count()] == [1, 1]
    (entry,) = folder.iterdir()
    entry.write_bytes(entry.read_bytes()[:-2])
    assert [count(), count()] == [2, 2]
    assert folder.stat().st_mode & 0o077 == 0 or os.name == "nt"


def test_a_program_that_does_not_load_is_compiled(folder, monkeypatch):
    def doubled():
        monkeypatch.setattr("factoriax.trainer.caching.programs._in_memory", {})
        given = [np.float32(2)]
        return staged(lambda x: 2 * x, given, QUICK, jax.devices()[:1], "double")()(*given)

    assert doubled() == doubled() == 4
    (entry,) = folder.iterdir()
    store.written(entry, (b"no program", None, None))
    assert doubled() == 4
    assert b"no program" not in zlib.decompress(entry.read_bytes())


def test_the_entries_used_longest_ago_make_room(folder, monkeypatch):
    monkeypatch.setattr(store, "MAX_BYTES", 250)
    for age, name in enumerate("abc"):
        (folder / name).write_bytes(bytes(100))
        os.utime(folder / name, (1000 - age, 1000 - age))
    with store.keeping():
        assert sorted(path.name for path in folder.iterdir()) == ["a", "b"]


def test_a_users_file_counts_though_its_path_begins_as_our_packages_does(monkeypatch):
    file = f"{factoriax.__path__[0]}_patches.py"
    monkeypatch.setitem(sys.modules, "patches", types.SimpleNamespace(__file__=file))
    monkeypatch.setattr(sources, "_OTHERS", {})
    assert file in repr(sources.running_code())
