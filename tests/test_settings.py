"""The types that a user's settings may have, and the errors that name their keys."""

import dataclasses
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import Literal

import optax
import pytest

from factoriax.common.settings import bounded, parse
from factoriax.errors import InputError


@dataclasses.dataclass(frozen=True)
class Inner:
    size: int = bounded(1, 1)


@dataclasses.dataclass(frozen=True)
class Settings:
    steps: int | None = bounded(None, 0, 10**9)
    rate: float = 0.5
    flag: bool = False
    name: str = ""
    mode: Literal["fast", "slow"] | int = "fast"
    widths: Sequence[int] = ()
    shares: dict[str, float] = dataclasses.field(default_factory=dict)
    inner: Inner = Inner()
    layers: tuple[Inner, ...] = ()
    optional: Inner | None = None
    activation: Callable[[float], float] = abs
    optimizer: optax.GradientTransformation | None = None


def test_values_become_the_types_of_their_fields():
    sgd = optax.sgd(0.1)
    given = {"steps": 1e7, "rate": 1, "name": 2024, "layers": [{"size": 2.0}], "optimizer": sgd}
    found = parse(Settings, given | {"activation": round, "optional": {}})
    assert repr((found.steps, found.rate, found.name)) == "(10000000, 1.0, '2024')"
    assert (found.layers, found.optional) == ((Inner(2),), Inner())
    assert (found.optimizer, found.activation) == (sgd, round)
    assert parse(Settings, {"optimizer": None}) == Settings()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"steps": True}, "my.steps must be a whole number, not True."),
        ({"steps": -1}, "my.steps must be from 0 to 1000000000, not -1."),
        ({"rate": float("nan")}, "my.rate must be a number, not nan."),
        ({"flag": 1}, "my.flag must be true or false, not 1."),
        ({"name": False}, "my.name must be text, not False."),
        ({"mode": "fsat"}, "Unknown my.mode 'fsat'. Did you mean 'fast'? Choose from: fast, slow."),
        ({"widths": [1.5]}, "my.widths must be a whole number, not 1.5."),
        ({"widths": 3}, "my.widths must be a list, not 3."),
        ({"shares": {"coal": "much"}}, "my.shares.coal must be a number, not 'much'."),
        ({"inner": 3}, "my.inner must be a mapping, not 3."),
        ({"inner": {"size": 0}}, "my.inner.size must be at least 1, not 0."),
        ({"optional": {"size": 0}}, "my.optional.size: Input should be greater than or equal to 1"),
        ({"optional": {"sise": 1}}, "my.optional.sise: Unexpected keyword argument"),
        ({"optimizer": "adam"}, "my.optimizer must be named by _target_, not 'adam'."),
    ],
)
def test_a_wrong_value_is_named(given, message):
    with pytest.raises(InputError) as raised:
        parse(Settings, given, "my.")
    assert str(raised.value).startswith(message)


@pytest.mark.slow
def test_the_environments_import_no_pydantic():
    code = "import sys, factoriax.common.settings; sys.exit('pydantic' in ' '.join(sys.modules))"
    subprocess.run([sys.executable, "-c", code], check=True)
