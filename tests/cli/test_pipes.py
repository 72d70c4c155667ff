import os
import subprocess
import sys

import pytest

from factoriax.tools.cli import main


@pytest.fixture
def no_reader():
    reading, writing = os.pipe()
    os.close(reading)
    return writing


def test_a_command_that_is_cut_off_says_nothing(no_reader, capsys, monkeypatch):
    with os.fdopen(no_reader, "w", buffering=1) as stdout, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stdout)
        with pytest.raises(SystemExit, match="141"):
            main(["list"])
    assert capsys.readouterr().err == ""


@pytest.mark.slow
@pytest.mark.parametrize("argument", ["list", "--help"])
def test_nor_does_python_as_it_exits(argument, no_reader):
    with os.fdopen(no_reader, "wb") as stdout:
        command = [sys.executable, "-m", "factoriax", argument]
        done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE)
    assert done.returncode in (0, 141) and done.stderr == b""
