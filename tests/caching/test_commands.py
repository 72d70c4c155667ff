"""Whole commands on one cache, with an edit between each two."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from factoriax.trainer.storage.folder import RunFolder
from tests.caching.test_keys import LEVEL
from tests.runs.outcomes import assert_same_run, summary
from tests.test_packaging import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.guard]

# It prints the names of the functions that were lowered.
SCRIPT = """
import atexit, json, sys
sys.meta_path[:] = [finder for finder in sys.meta_path if "Editable" not in repr(finder)]
import jax.monitoring
from factoriax.trainer.command.train import main

lowered = []
jax.monitoring.register_event_duration_secs_listener(
    lambda event, _, **about: "to_mlir" in event and lowered.append(about["fun_name"])
)
atexit.register(lambda: print(json.dumps(lowered)))
main()
"""
TRIFLES = ("jit(qr)", "jit(stage)", "jit(_threefry_seed)")  # of one operation each
TIME_COST = "level=file level.path=mine.yaml reward=time_cost agent=random eval.episodes=1"


@pytest.fixture
def command(tmp_path):
    """`command(run_dir, settings)` trains on a copy of our source, and says what it lowered."""
    package, unwanted = tmp_path / "factoriax", shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "factoriax", package, ignore=unwanted)
    for name in ("agents", "configs"):
        shutil.copytree(ROOT / name, package / name, ignore=unwanted)
    (tmp_path / "script.py").write_text(SCRIPT, "utf-8")
    (tmp_path / "mine.yaml").write_text(LEVEL.replace("iron_ore", "iron_ore, count: 5"), "utf-8")
    variables = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    del variables["JAX_COMPILATION_CACHE_DIR"]

    def run(run_dir, settings, **more):
        words = [*settings.split(), f"run_dir={run_dir}", "wandb.mode=disabled", "devices=1"]
        said = subprocess.check_output(
            [sys.executable, "script.py", *words], cwd=tmp_path, env=variables | more, text=True
        )
        return [name for name in json.loads(said.splitlines()[-1]) if name not in TRIFLES]

    return run


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


def test_a_second_run_lowers_nothing_and_learns_the_same(command, tmp_path):
    small = "level=file level.path=mine.yaml total_steps=256 agent.num_envs=8 eval.episodes=2"
    small += " agent.rollout_steps=8 agent.minibatches=2 agent.hidden=[8]"
    shared = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "jax")}
    assert command("first", small, **shared)
    assert command("second", small, **shared) == []
    assert command("other", f"{small} seed=4 num_seeds=2 agent.lr=0.1", **shared) == []
    assert_same_run(tmp_path / "second", tmp_path / "first")
    assert (tmp_path / "second" / "episode.gif").exists()
    assert {row["seed"] for row in RunFolder(tmp_path / "other").rows()} == {4, 5}

    # What comes from JAX's own cache cannot be stored again, and must not be.
    shutil.rmtree(tmp_path / "cache" / "factoriax" / "programs")
    for name in ("from_jax", "once_more"):
        command(name, small, **shared)
        assert_same_run(tmp_path / name, tmp_path / "first")


def test_each_edit_shows_in_the_next_run(command, tmp_path):
    def paid(more=""):
        run_dir = f"run{len(list(tmp_path.glob('run*')))}"
        command(run_dir, f"{TIME_COST} replay.enabled=false {more}")
        return round(-100 * summary(tmp_path / run_dir)["eval"]["return"])

    assert paid() == 9
    edit(tmp_path / "mine.yaml", "steps: 9", "steps: 4")
    assert paid() == 4
    edit(
        tmp_path / "factoriax/game/engine/rewards/blocks.py",
        "-jnp.float32(cost)",
        "-2 * jnp.float32(cost)",
    )
    assert paid() == 8
    patch = "from factoriax.engine.rewards import time_cost\ntime_cost.__defaults__ = (0.03,)\n"
    edit(tmp_path / "script.py", "main()\n", f"{patch}main()\n")
    assert paid() == 24

    (tmp_path / "numbers_of_mine.py").write_text("COST = 0.1\n", "utf-8")
    plugin = "from numbers_of_mine import COST\n\ndef cost(old, new, params):\n    return -COST\n"
    (tmp_path / "my_reward.py").write_text(plugin, "utf-8")
    term = "+reward.terms.mine._target_=my_reward.cost"
    assert paid(term) == 24 + 40
    edit(tmp_path / "numbers_of_mine.py", "0.1", "0.25")
    assert paid(term) == 24 + 100
    edit(tmp_path / "my_reward.py", "-COST", "-2 * COST")
    assert paid(term) == 24 + 200
