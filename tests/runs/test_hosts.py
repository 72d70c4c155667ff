"""Hosts as they are: full disks, no home, containers, log files, and signals at any time."""

import os
import signal
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest

from factoriax.trainer.host import hardware
from factoriax.trainer.host.process import RunError
from factoriax.trainer.host.signals import StopRequest
from factoriax.trainer.storage.folder import RunFolder
from factoriax.trainer.tracking import display
from factoriax.trainer.tracking.curves import save_curves
from tests.runs.outcomes import summary
from tests.runs.test_processes import ROOT, finish, start
from tests.toy import SMALL, TOY

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's files and signals")


@linux
@pytest.mark.parametrize("name", ["metrics.jsonl", "summary.json", "curves.png"])
def test_a_file_that_finds_the_disk_full_is_named(name, tmp_path, monkeypatch):
    folder, rows = RunFolder(tmp_path), [{"seed": 0, "env_steps": 1}]
    (tmp_path / name).symlink_to("/dev/full")
    with pytest.raises(RunError, match=rf"^Cannot save .*{name}: No space left on device\.$"):
        folder.append(rows)
        if name == "summary.json":  # it is written beside the link, and then renamed
            monkeypatch.setattr(os, "fsync", lambda _: Path("/dev/full").write_bytes(b"1"))
        folder.write_summary({})
        save_curves(rows, "ppo", tmp_path / name)


def python(program, folder, without=(), **variables):
    env = {k: v for k, v in os.environ.items() if k not in without} | variables
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.slow
def test_a_damaged_compile_cache_heals_in_silence(tmp_path):
    program = """
import jax
from factoriax.trainer.host.process import use_compile_cache
use_compile_cache()
print(jax.jit(jax.numpy.square)(3), jax.jit(jax.numpy.negative)(3))
"""
    cache = {"JAX_COMPILATION_CACHE_DIR": ".", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    python(program, tmp_path, **cache)
    entries = dict(zip(tmp_path.glob("jit_*"), (0, 100), strict=True))
    for entry, size in entries.items():
        os.truncate(entry, size)
    done = python(program, tmp_path, **cache)
    assert (done.stdout, done.stderr) == ("9 -3\n", "")
    assert all(entry.stat().st_size > 500 for entry in entries)


@linux
@pytest.mark.slow
@pytest.mark.parametrize("home", [{}, {"HOME": "/dev/null"}], ids=["none", "read-only"])
def test_a_run_needs_no_home(home, tmp_path):
    program = f"""
import pwd, factoriax
pwd.getpwuid = dict().__getitem__
factoriax.train({[*TOY[:-1], "total_steps=64", "run_dir=run"]})
"""
    unset = "HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "JAX_COMPILATION_CACHE_DIR"
    said = python(program, tmp_path, unset, PYTHONPATH=str(ROOT), **home).stderr
    assert "W&B is offline" in said and "Warning" not in said, said
    assert summary(tmp_path / "run")["env_steps"] == 64


V2 = {"memory.max": 9000, "memory.current": 5000, "memory.stat": "anon 1\ninactive_file 2000"}
V1 = {"memory.limit_in_bytes": 9000, "memory.usage_in_bytes": 5000}
V1 |= {"memory.stat": "inactive_file 1\ntotal_inactive_file 1500\ntotal_active_file 500"}


@pytest.mark.parametrize(
    ("own", "groups"),
    [
        ("0::/", {".": V2}),
        ("0::/job/step", {"job": V2, "job/step": V2 | {"memory.max": "max"}}),
        ("5:cpu,cpuacct:/\n4:memory:/docker/unseen\n0::/", {"memory": V1}),
    ],
)
def test_free_memory_is_what_a_containers_limit_leaves(own, groups, tmp_path, monkeypatch):
    for group, files in groups.items():
        (tmp_path / group).mkdir(exist_ok=True)
        for name, contents in files.items():
            (tmp_path / group / name).write_text(f"{contents}\n", "utf-8")
    (tmp_path / "own").write_text(own, "utf-8")
    monkeypatch.setattr(hardware, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(hardware, "_CGROUPS", tmp_path)
    assert hardware.free_memory([types.SimpleNamespace(memory_stats=dict)] * 2) == 3000


def test_a_file_gets_a_plain_line_for_each_tenth(capsys, monkeypatch):
    monkeypatch.setattr(display, "_SECONDS_PER_LINE", 0)
    with display.progress_bar(0, 1000) as bar:
        for _ in range(1000):
            with display.activity("validating", bar):
                bar.update()
    with display.activity("Evaluating"):
        pass
    lines = capsys.readouterr().err.split("\n")
    expected = [*(f"{percent}%" for percent in np.arange(10, 101, 10)), "Evaluating", ""]
    assert [line.partition(":")[0] for line in lines] == expected
    assert all(line.isascii() and line.isprintable() for line in lines)


@linux
def test_a_signal_waits_only_while_there_is_work_to_save():
    with pytest.raises(SystemExit, match="143"), StopRequest():
        signal.raise_signal(signal.SIGTERM)
    with StopRequest() as stop:
        stop.work_to_save = True
        signal.raise_signal(signal.SIGTERM)
        assert stop.ending == "preempted"
        with pytest.raises(SystemExit, match="143"):
            stop.release()


@linux
def test_a_trial_that_its_agent_stops_is_no_failure(monkeypatch):
    monkeypatch.setenv("WANDB_SWEEP_ID", "s")
    with pytest.raises(SystemExit) as raised, StopRequest() as stop:
        signal.raise_signal(signal.SIGTERM)
    assert (raised.value.code, stop.ending) == (0, "interrupted")


@linux
@pytest.mark.slow
@pytest.mark.parametrize("command", ["train", "solve"])
def test_a_signal_ends_a_search(command, tmp_path):
    program = f"""
import os, signal
from factoriax.tools.cli import main
from factoriax.trainer.command import train
from factoriax.trainer.search.explorer import Explorer
def endless(*_):
    os.kill(os.getpid(), signal.SIGTERM)
    while True:
        yield
Explorer.explore = endless
{"train.main" if command == "train" else "main"}()
"""
    level = "level=file", f"level.path={Path(ROOT, 'tests/search/workshop.yaml')}"
    words = {
        "train": ["agent=ppo_search", *SMALL, "devices=1", f"run_dir={tmp_path}"],
        "solve": ["--out", tmp_path / "won.npz"],
    }[command]
    said = finish(start("-c", program, *["solve"] * (command == "solve"), *level, *words), code=143)
    assert "Traceback" not in said
    assert (tmp_path / "won.npz.search.json").exists() == (command == "solve")
