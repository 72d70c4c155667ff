"""What only a process of its own shows: its peak of memory, and its forks."""

import subprocess
import sys

import pytest

from factoriax.trainer.storage.checkpoints import MEMORY_FACTOR

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")]


def printed(program, folder):
    line = [sys.executable, "-c", program]
    done = subprocess.run(line, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


SAVING = """
import pathlib, numpy as np, psutil
from factoriax.trainer.storage.checkpoints import Checkpoint, save

def saved(size):
    ring = {{"ring": np.random.default_rng(0).integers(1, {values}, (32, size // 32), np.uint8)}}
    save(pathlib.Path("run"), Checkpoint(size, ring, dict(vocabulary=None, seconds=0)), 1, True)

saved(32)
before = psutil.Process().memory_info().rss
saved(2**28)
peak = pathlib.Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
print((1024 * int(peak) - before) / 2**28)
"""


@pytest.mark.parametrize(("values", "most"), [(2, 1.5), (256, MEMORY_FACTOR)])
def test_a_save_takes_no_more_memory_than_the_check_allows_for(tmp_path, values, most):
    assert 0.9 < float(*printed(SAVING.format(values=values), tmp_path)) < most


FORKING = """
import os, signal, jax, factoriax

jax.numpy.zeros(1)
if os.fork() == 0:
    from factoriax.factories import mark

    signal.alarm(120)
    for call in (
        lambda: factoriax.train({"level": "mining", "wandb.mode": "disabled"}),
        lambda: mark("factory_smelt", 0, "furnace 0 0"),
    ):
        try:
            call()
        except ValueError as error:
            print("forked" in str(error), flush=True)
    os._exit(0)
os.wait()
"""


def test_a_fork_in_which_jax_would_hang_is_refused(tmp_path):
    assert printed(FORKING, tmp_path) == ["True", "True"]
