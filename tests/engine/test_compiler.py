"""Native code is kept by all that shaped it, and is loaded only from the user's own folder."""

import os
import shutil
from pathlib import Path

import pytest

from factoriax.common.compiling import cache_folder
from factoriax.game.engine.kernel.compiler import BuildError, library_of
from tests.card import path_of

pytestmark = pytest.mark.skipif(os.name != "posix" or not shutil.which("cc"), reason="needs cc")


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Gives a function from a compiler and flags to the library's number and its place."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (source := tmp_path / "one.c").write_text("int number(void) { return NUMBER; }\n")

    def load(compiler="cc -DNUMBER=1", *flags):
        monkeypatch.setenv("CC", compiler)
        library = library_of(source, *flags)
        return library.number(), Path(path_of(library))

    return load


def test_a_build_is_kept_by_its_compiler_and_its_flags(load):
    number, path = load()
    built = path.stat().st_mtime_ns
    assert [number, load("cc -DNUMBER=2")[0]] == [1, 2]
    assert [load("cc", f"-DNUMBER={n}")[0] for n in (3, 4)] == [3, 4]
    assert load() == (1, path) and path.stat().st_mtime_ns == built
    with pytest.raises(BuildError, match="NUMBER"):
        load("cc")


def test_a_file_that_others_could_have_written_is_built_anew(load):
    _, path = load()
    for place in (path, path.parent):
        place.chmod(0o777)
    assert load()[0] == 1
    assert [place.stat().st_mode & 0o077 for place in (path, path.parent)] == [0, 0]


def test_another_users_cache_is_not_used(load, monkeypatch):
    _, theirs = load()
    monkeypatch.setattr(os, "getuid", lambda: theirs.stat().st_uid + 1)
    number, path = load()
    assert number == 1 and path.parent != theirs.parent
    with pytest.raises(PermissionError):
        cache_folder("jax")


def test_a_cache_that_takes_no_more_is_passed_over(load, tmp_path):
    (compiler := tmp_path / "cc").write_text(
        f'#!/bin/sh\ncase "$*" in *"-o {tmp_path}/cache/"*) exit 1;; esac\nexec cc "$@"\n'
    )
    compiler.chmod(0o755)
    assert load(f"{compiler} -DNUMBER=5")[0] == 5
