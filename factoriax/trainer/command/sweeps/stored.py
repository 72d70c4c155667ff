"""Which keys were given to the jobs of a sweep that was stored before jobs had a `job.json`.

Only Hydra's `multirun.yaml` tells, and each command writes over that file, so a copy is kept.
"""

import re
import shutil
from pathlib import Path

import yaml

from factoriax.trainer.config.composing import built_in
from factoriax.trainer.config.schema import GROUPS
from factoriax.trainer.storage import contents
from factoriax.trainer.storage.jobs import has_marks

_COPY = "multirun-earlier.yaml"


def keep_command(sweep: Path) -> None:
    command = sweep / "multirun.yaml"
    is_earlier = any(sweep.glob("*/config.yaml")) and not has_marks(sweep)
    if is_earlier and command.is_file() and not (sweep / _COPY).exists():
        shutil.copyfile(command, sweep / _COPY)


def given_earlier(sweep: Path) -> frozenset[str]:
    if not (file := sweep / _COPY).is_file():
        return frozenset()
    with contents.reading(file):
        contents.check_size(data := yaml.safe_load(file.read_bytes()))
        typed = (word.lstrip("+~").partition("=") for word in data["hydra"]["overrides"]["task"])
        values = dict(data["hydra"]["sweeper"].get("params") or {})
        values |= {key: value for key, _, value in typed}
    agents = re.findall(r"\w+", str(values.get("agent", "")))
    chosen = [key for agent in agents for key in built_in("agent", agent)]
    return frozenset([*chosen, *(f"{key}.name" if key in GROUPS else str(key) for key in values)])
