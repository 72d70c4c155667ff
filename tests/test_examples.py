"""The examples, as a user meets them: from a wheel, in a folder of their own."""

import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile

import pytest

from factoriax.trainer.storage.checkpoints import steps_in
from factoriax.trainer.storage.folder import RunFolder
from tests.runs.outcomes import assert_same_run, summary
from tests.runs.test_processes import finish, wait_for_step
from tests.test_packaging import ROOT, build_wheel

# An editable install would answer for `factoriax.agents`, whatever the wheel holds.
FROM_THE_WHEEL = """
import sys
sys.meta_path[:] = [finder for finder in sys.meta_path if "Editable" not in repr(finder)]
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    with zipfile.ZipFile(build_wheel(tmp_path_factory.mktemp("source"))) as wheel:
        wheel.extractall(site)
    (site / "sitecustomize.py").write_text(FROM_THE_WHEEL, "utf-8")
    return site


def test_the_algorithm_is_short():
    assert len((ROOT / "examples" / "own_algorithm.py").read_bytes().splitlines()) < 100


@pytest.mark.slow
@pytest.mark.guard
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize("name", ["own_network", "own_observation", "own_algorithm", "own_wrapper"])
def test_it_learns_is_killed_resumes_and_is_evaluated(name, installed, tmp_path):
    for suffix in (".py", ".yaml"):
        shutil.copy(ROOT / "examples" / f"{name}{suffix}", tmp_path)

    def start(*arguments):
        return subprocess.Popen(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(installed)},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if "eval" in arguments else subprocess.STDOUT,
            encoding="utf-8",
        )

    def command(module, *arguments):
        return start("-P", "-c", f"from {module} import main; main()", *arguments)

    where = "import factoriax.agents as a; print(a.__file__)"
    assert finish(start("-c", where)).startswith(str(installed))
    short = ["num_seeds=2", "total_steps=1.3e5", "checkpoint.every_steps=3e4", "eval.episodes=32"]
    short += ["replay.enabled=false", "wandb.mode=disabled"]
    finish(start(f"{name}.py", *short, "run_dir=whole"))
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    scores = [row["eval/score"] for row in RunFolder(whole).rows() if "eval/score" in row]
    assert max(scores[-2:]) > 1.5 * min(scores[:2])

    again = "factoriax.trainer.command.train", "--config-dir=.", f"--config-name={name}", *short
    process = command(*again, "run_dir=broken")
    wait_for_step(broken, 40_000, process)
    process.kill()
    finish(process, -signal.SIGKILL)
    assert 0 < steps_in(broken / "checkpoints")[0] < summary(whole)["env_steps"]
    assert "Resuming" in finish(command(*again, "run_dir=broken"))
    assert_same_run(broken, whole)
    figures = json.loads(finish(command("factoriax.tools.cli", "eval", "broken", "--json")))
    assert figures == summary(whole)["eval"]
