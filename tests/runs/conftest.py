import pytest

from factoriax import train
from tests.toy import TOY


@pytest.fixture(scope="module")
def toy():
    """`toy(folder, *overrides)` trains on the toy environment."""
    return lambda folder, *more: train([*TOY, "total_steps=640", f"run_dir={folder}", *more])
