"""Writes a set of factory tasks from today's generator: `python results/freeze_tasks.py SET FILE`.

A published set is never written again.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from factoriax.factories import FACTORY_LEVELS
from factoriax.game.factories import sets

if __name__ == "__main__":
    arrays: dict[str, Any] = {
        f"{split}/{name}/{field}": values
        for split in ("test", "validation")
        for name, level in FACTORY_LEVELS.items()
        if level.test_set == sys.argv[1]
        for field, values in sets.drawn(level, sets.FROZEN_TASKS, split)._asdict().items()
    }
    with Path(sys.argv[2]).open("xb") as file:
        np.savez_compressed(file, version=sets.VERSION, **arrays)
