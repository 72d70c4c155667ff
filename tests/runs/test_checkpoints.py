import errno
import json
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp
import pytest

from factoriax.trainer.host.process import RunError
from factoriax.trainer.storage import checkpoints
from factoriax.trainer.storage.checkpoints import (
    Checkpoint,
    Saver,
    load_newest,
    named,
    save,
    steps_in,
)


def at(step):
    return Checkpoint(step, {"w": np.arange(4000.0) + step}, {"vocabulary": None, "seconds": {}})


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.fixture
def folder(tmp_path):
    for step in (1, 2):
        save(tmp_path, at(step), keep=2)
    return tmp_path


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow fewer names")
def test_any_folder_name_works(tmp_path):
    names = ["exp[1]", "a**b?", "{x} %41#|\\", "x.__lock", "1.orbax-checkpoint-tmp", "é\udcff\n"]
    folder = tmp_path.joinpath(*names)
    folder.mkdir(parents=True)
    for step in (1, 2, 3, 3):
        save(folder, at(step), keep=2)
    assert sorted(path.name for path in folder.iterdir()) == ["2", "3"]
    np.testing.assert_equal(load_newest(folder).arrays, at(3).arrays)


def test_a_checkpoint_that_does_not_read_back_replaces_none(folder, monkeypatch):
    monkeypatch.setattr(checkpoints, "_load", lambda *_: None)
    with pytest.raises(RunError, match="does not read back"):
        save(folder, at(3), keep=2, read_back=True)
    assert steps_in(folder) == [2, 1]


def test_a_failed_save_gives_its_whole_cause(folder, monkeypatch):
    error = ValueError(f"Error writing {'long/' * 80}\nfile: Read-only.")
    monkeypatch.setattr(ocp.CheckpointManager, "save", raising(error))
    with pytest.raises(RunError, match=r"file: Read-only\. Earlier"):
        save(folder, at(3), keep=2)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_checkpoint_with_no_room_ends_in_one_line(tmp_path):
    program = """
import pathlib, resource, numpy as np, orbax.checkpoint
from factoriax.trainer.storage import checkpoints
from factoriax.trainer.host import process
arrays = {f"w{i}": np.random.rand(20_000) for i in range(60)}
resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))
with process.short_errors():
    checkpoints.save(pathlib.Path("run"), checkpoints.Checkpoint(1, arrays, {}), 2)
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    (line,) = done.stderr.decode().splitlines()
    assert (done.returncode, line.partition(" in ")[0]) == (1, "Error: Cannot save a checkpoint")
    assert line.endswith(": File too large. Earlier checkpoints are untouched.")


def test_a_disk_that_fills_during_a_save_is_named(folder, monkeypatch):
    def filling(*_, **__):
        monkeypatch.setattr(os, "posix_fallocate", raising(OSError(errno.EDQUOT, "")), False)
        raise ValueError("Error writing")

    monkeypatch.setattr(ocp.PyTreeCheckpointHandler, "finalize", filling)  # on Orbax's thread
    with pytest.raises(RunError, match="the disk is full"):
        save(folder, at(3), keep=2)
    assert steps_in(folder) == [2, 1]


@pytest.mark.parametrize(
    ("owner", "name", "error"),
    [
        (Path, "read_bytes", OSError(errno.EIO, "Input/output error")),
        (ocp.Checkpointer, "restore", MemoryError()),
    ],
)
def test_a_failure_of_the_system_is_not_damage(folder, monkeypatch, owner, name, error):
    monkeypatch.setattr(owner, name, raising(error))
    with pytest.raises(RunError, match="Nothing was changed"):
        load_newest(folder)


def test_a_file_that_the_system_cannot_read_is_not_damage(folder, monkeypatch):
    opened = Path.open

    def failing(path, *arguments, **options):
        if path.suffix == ".ocdbt":
            raise OSError(errno.EIO, "Input/output error")
        return opened(path, *arguments, **options)

    monkeypatch.setattr(ocp.Checkpointer, "restore", raising(ValueError("Error reading")))
    monkeypatch.setattr(Path, "open", failing)
    with pytest.raises(RunError, match=r"Input/output error\. Nothing was changed"):
        load_newest(folder)


def test_a_passing_failure_is_not_damage(folder, monkeypatch):
    def once(*_, **__):
        monkeypatch.undo()
        raise ValueError("Too many open files")

    monkeypatch.setattr(ocp.Checkpointer, "restore", once)
    assert load_newest(folder).env_steps == 2


def test_nothing_passes_through_the_temporary_folder(folder, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(folder / "missing"))
    save(folder, at(3), keep=2, read_back=True)
    assert load_newest(folder).env_steps == 3


def test_what_a_kill_left_is_passed_over_and_removed(folder):
    for name in ("draft_3", "draft_3.orbax-checkpoint-tmp", "retired_1", "4.orbax-checkpoint-tmp"):
        (folder / name / "arrays").mkdir(parents=True)
    assert load_newest(folder).env_steps == 2
    save(folder, at(3), keep=2)
    assert sorted(path.name for path in folder.iterdir()) == ["2", "3"]


@pytest.fixture
def gate(monkeypatch):
    """Holds every save back until it is set."""
    opened, write = threading.Event(), checkpoints._write
    monkeypatch.setattr(checkpoints, "_write", lambda *given: opened.wait(60) and write(*given))
    return opened


def test_a_run_goes_on_and_reuses_its_buffers_while_it_saves(folder, gate):
    weights = jax.numpy.arange(4000)
    arrays = named(state={"w": weights, "view": np.asarray(weights)})
    assert not any(np.shares_memory(array, np.asarray(weights)) for array in arrays.values())
    with Saver(folder, keep=2) as saver:
        saver.save(Checkpoint(3, arrays, at(3).notes))
        jax.jit(lambda w: -w, donate_argnums=0)(weights).block_until_ready()
        saver.check()
        assert steps_in(folder) == [2, 1]
        gate.set()
    np.testing.assert_equal(list(load_newest(folder).arrays.values()), [np.arange(4000)] * 2)


def test_with_no_memory_to_spare_a_run_waits_for_its_save(folder):
    Saver(folder, keep=2, spare_bytes=2**60).save(at(3))
    assert steps_in(folder) == [3, 2]


def test_a_failure_in_the_background_reaches_the_run_but_hides_no_other(folder, monkeypatch):
    monkeypatch.setattr(ocp.CheckpointManager, "save", raising(OSError(errno.ENOSPC, "")))
    with pytest.raises(RunError, match="the disk is full"), Saver(folder, keep=2) as saver:
        saver.save(at(3))
    with pytest.raises(KeyError), Saver(folder, keep=2) as saver:
        saver.save(at(3))
        raise KeyError
    assert steps_in(folder) == [2, 1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_bytes(b"odd")])
@pytest.mark.parametrize("files", ["2/notes/metadata", "2/arrays/**/d/*", "2/arrays/**/*.ocdbt"])
def test_damage_is_passed_over_with_one_line(folder, files, spoil, capfd):
    for path in list(folder.glob(files)):
        spoil(path)
    assert load_newest(folder).env_steps == 1
    assert len(capfd.readouterr().err.splitlines()) == 1


def test_the_version_is_read_before_anything_else(folder):
    (folder / "2/notes/metadata").write_text(json.dumps({"version": 99}))
    (folder / "2/arrays").rename(folder / "2/weights")
    with pytest.raises(ValueError, match="format 99: it needs a newer release"):
        load_newest(folder)
