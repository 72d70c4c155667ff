import pytest

from factoriax.agents import train
from factoriax.runs import saved, training
from tests.toy import SMALL, build_toy


@pytest.fixture(scope="module")
def toy():
    """`toy(folder, *overrides)` trains on the toy environment."""
    with pytest.MonkeyPatch.context() as patch:
        for module in (training, saved):
            patch.setattr(module, "build_env", build_toy)
        yield lambda folder, *more: train([*SMALL, "total_steps=640", f"run_dir={folder}", *more])
