"""Comparing what two runs left behind."""

import json
import subprocess
import sys

import numpy as np

from factoriax.trainer.storage.checkpoints import load_newest


def arrays(folder, prefix=""):
    found = load_newest(folder / "checkpoints").arrays
    return {key: array for key, array in found.items() if key.startswith(prefix)}


def assert_same_run(folder, expected):
    np.testing.assert_equal(arrays(folder), arrays(expected))
    assert (folder / "metrics.jsonl").read_text() == (expected / "metrics.jsonl").read_text()


def wandb_logs(folder):
    """The text of each offline W&B run in a folder, read back by W&B's own tool."""
    command = [sys.executable, "-m", "wandb", "leet", "inspect", "--json"]
    return [
        subprocess.run([*command, path], capture_output=True, text=True, check=True).stdout
        for path in sorted(folder.glob("**/offline-run-*/*.wandb"))
    ]


def summary(folder):
    return json.loads((folder / "summary.json").read_text())
