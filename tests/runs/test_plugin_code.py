"""A plug-in that is edited after its run."""

import importlib
import sys
from pathlib import Path

import pytest

from factoriax import load_policy
from factoriax.config.loading import load_config
from factoriax.errors import InputError
from factoriax.runs import preparation
from factoriax.storage.plugin_code import digests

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


def test_old_weights_are_never_reported_as_the_new_codes(toy, write, monkeypatch, capsys):
    write()
    toy("run", NETWORK)
    stored = Path("run/summary.json").read_bytes()
    write(CODE.replace("nn.relu", "nn.sigmoid"))
    monkeypatch.setattr(preparation, "starting_point", lambda *_: pytest.fail("It compiles."))
    with pytest.raises(InputError, match=r"code of edited_net.Net has changed"):
        toy("run", NETWORK)
    load_policy("run")
    assert "edited_net.Net has changed" in capsys.readouterr().err
    write(width=16)
    with pytest.raises(InputError, match=r"has changed.*network-first-.*Restore the code"):
        toy("run", NETWORK, "total_steps=1280")
    assert Path("run/summary.json").read_bytes() == stored
