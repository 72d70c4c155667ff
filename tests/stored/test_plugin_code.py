"""A plug-in that is edited after its run."""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest

from factoriax import load_policy
from factoriax.errors import InputError
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.runs import preparation
from factoriax.trainer.storage import plugin_source
from factoriax.trainer.storage.plugin_code import changed_targets, digests

NETWORK = "agent.network._target_=edited_net.Net"
CODE = """import flax.linen as nn
from edited_sizes import WIDTH

ACT = nn.relu
STEPS = 5


class Net(nn.Module):
    @nn.compact
    def __call__(self, x):
        return ACT(nn.Dense(WIDTH, name="first")(x))
"""


@pytest.fixture
def write(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(code=CODE, width=8):
        for name, text in (("edited_net", code), ("edited_sizes", f"WIDTH = {width}\n")):
            Path(f"{name}.py").write_text(text)
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    return write


def test_a_digest_follows_what_the_target_uses_and_nothing_else(write):
    def digest(*edit, **sizes):
        write(CODE.replace(*edit or ("", "")), **sizes)
        return digests(load_config([NETWORK]))

    first = digest()
    assert digest("STEPS = 5", "STEPS = 50  # longer") == first
    assert digest("nn.relu", "nn.relu  # a comment") == first
    assert digest("nn.relu", "nn.sigmoid") != first
    assert digest("(x))", "(2 * x))") != first
    assert digest(width=16) != first


def now():
    return digests(load_config([NETWORK]))


def test_a_digest_of_the_last_release_fits_its_code_and_no_other(write):
    stored = {"edited_net.Net": "76586a714caf2eb2"}
    write()
    assert not changed_targets(stored, now())
    write(width=16)
    assert changed_targets(stored, now()) == ["edited_net.Net"]


@pytest.mark.parametrize(
    "code",
    [
        "import functools, flax.linen as nn\nNet = functools.partial(nn.Dense, {})",
        CODE.replace("STEPS = 5", "SIZE = dict()\nSIZE.update(n={})").replace("(WIDTH", "(SIZE"),
        CODE.replace("import WIDTH", "import *"),
    ],
    ids=["a partial of a library's", "a call at the top", "a star"],
)
def test_a_digest_covers_whatever_decides_the_code(code, write):
    found = []
    for width in (8, 16, 8):
        write(code.format(width), width if "*" in code else 8)
        found.append(now())
    assert found[0] == found[2] != found[1]


def test_an_installed_plug_in_has_a_digest(write, monkeypatch):
    monkeypatch.setattr(plugin_source, "LIBRARIES", (*plugin_source.LIBRARIES, str(Path.cwd())))
    write()
    first = now()
    write(CODE.replace("nn.relu", "nn.sigmoid"))
    assert now() != first


def test_an_edit_counts_only_once_its_module_is_loaded_again(write):
    write()
    first = now()
    Path("edited_net.py").write_text(CODE.replace("nn.relu", "nn.sigmoid"))
    assert now() == first
    importlib.reload(sys.modules["edited_net"])
    assert now() != first


@pytest.mark.slow
def test_a_scripts_loop_over_a_size_makes_versions(write):
    loop = """
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.storage.plugin_code import digests
for WIDTH in (8, 16, 8):
    print(digests(load_config(["agent.network._target_=__main__.Net"])))
"""
    write(CODE + loop)
    first, other, again = subprocess.check_output([sys.executable, "edited_net.py"]).splitlines()
    assert first == again != other


def test_old_weights_are_never_reported_as_the_new_codes(toy, write, monkeypatch, capsys):
    write()
    toy("run", NETWORK)
    stored = Path("run/summary.json").read_bytes()
    write(CODE.replace("nn.relu", "nn.sigmoid"))
    monkeypatch.setattr(preparation, "_starting_point", lambda *_: pytest.fail("It compiles."))
    with pytest.raises(InputError, match=r"code of edited_net.Net has changed"):
        toy("run", NETWORK)
    load_policy("run")
    assert "edited_net.Net has changed" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"has changed. Restore them to resume"):
        toy("run", NETWORK, "total_steps=1280")
    assert Path("run/summary.json").read_bytes() == stored

    Path("run/summary.json").unlink()  # as if it had been stopped
    with pytest.raises(InputError, match=r"code of edited_net.Net has changed"):
        toy("run", NETWORK)
