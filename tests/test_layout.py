"""What keeps the project easy to find one's way in."""

import collections
import importlib
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
WINGS = ("game", "trainer", "tools", "common")
NEEDS = {"gymnasium": "gymnasium", "pettingzoo": "pettingzoo", "sb3": "stable_baselines3"}
NEEDS |= {"environment": "minari"}
PUBLIC = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in (ROOT / "factoriax").rglob("*.py")
    if path.relative_to(ROOT).parts[1] not in (*WINGS, "__main__.py")
) + [f"factoriax.agents{part}" for part in ("", ".networks", ".bonuses", ".starts")]
LIST_MODULES = """
import atexit, sys
from factoriax.trainer.command.train import main
atexit.register(lambda: print("loaded:", *(m for m in sys.modules if m.startswith("factoriax"))))
main()
"""


def test_no_folder_is_a_heap():
    folders = "factoriax", "agents", "tests", "benchmarks", "examples", "docs"
    files = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    counts = collections.Counter(path.parent for path in [*files, *ROOT.glob("results/*.py")])
    assert {folder: count for folder, count in counts.items() if count > 20} == {}


@pytest.mark.parametrize("name", PUBLIC)
def test_each_public_function_and_class_has_a_docstring_of_its_own(name):
    if needed := NEEDS.get(name.rpartition(".")[2]):
        pytest.importorskip(needed)
    module = importlib.import_module(name)
    for key in getattr(module, "__all__", ()):
        if inspect.isclass(part := getattr(module, key)) or inspect.isfunction(part):
            assert re.match(r"[A-Z`].*[.?]", part.__doc__ or "", re.DOTALL), f"{name}.{key}"


@pytest.mark.slow
@pytest.mark.guard
def test_the_readmes_command_loads_only_what_it_uses(tmp_path):
    command = [sys.executable, "-c", LIST_MODULES, "level=fill_pallet", "reward=dense"]
    cold = {"XDG_CACHE_HOME": str(tmp_path), "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "jax")}
    said = subprocess.check_output(command, cwd=tmp_path, env=os.environ | cold, text=True)
    loaded = said.rpartition("loaded:")[2].split()
    assert 100 < len(loaded) <= 170
    unused = r"\.(tools|factories|scripted|search|teachers|twin|files|sweeps)\b"
    assert [name for name in loaded if re.search(unused, name)] == []
