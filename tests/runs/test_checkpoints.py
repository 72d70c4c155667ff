import errno
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import orbax.checkpoint as ocp
import pytest

from factoriax.trainer.host.process import RunError
from factoriax.trainer.storage import checkpoints
from factoriax.trainer.storage.checkpoints import Checkpoint, load_newest, save, steps_in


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
    error = ValueError(f"Error writing {'long/' * 80}\nfile: Read-only [source locations='a.cc']")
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


@pytest.mark.parametrize(
    ("owner", "name", "error"),
    [
        (Path, "read_bytes", OSError(errno.EIO, "Input/output error")),
        (ocp.CheckpointManager, "restore", MemoryError()),
        (ocp.CheckpointManager, "restore", ValueError("Too many files [os_error_code='24']")),
    ],
)
def test_a_failure_of_the_system_is_not_damage(folder, monkeypatch, owner, name, error):
    monkeypatch.setattr(owner, name, raising(error))
    with pytest.raises(RunError, match="Nothing was changed"):
        load_newest(folder)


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
