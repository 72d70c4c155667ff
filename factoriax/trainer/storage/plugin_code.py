"""Digests of the code of a run's plug-ins, to tell when it has been edited.

A digest covers the statements that a target's definition refers to, and the user's modules that
those import. It leaves out comments, layout, the rest of the file and other installed libraries.

It has two parts, joined by a dash. The first covers the definition and what it imports by name.
The second covers what else decides the code: the statement that gives the target its name,
imports with a star, calls at the top of a module, an installed plug-in, and the numbers in a
script's variables. Earlier releases stored the first part alone.
"""

import hashlib
import inspect
import itertools
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from factoriax.trainer.config.schema import Config
from factoriax.trainer.plugins import TARGET, import_target
from factoriax.trainer.storage.trust import plugins_of

_NOTHING_ELSE = "0"


def digests(config: Config) -> dict[str, str]:
    """Return each plug-in's digest by its target. It imports them, so they must be trusted."""
    return {call[TARGET]: _digest(call[TARGET]) for call in plugins_of(config)}


def edited(config: Config, stored: Mapping[str, Any]) -> str:
    """The targets whose code differs from that under `code` in a summary or a checkpoint."""
    return ", ".join(changed_targets(stored.get("code") or {}, digests(config)))


def changed_targets(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Return the targets whose digests differ, in as many parts as an earlier run stored."""
    return [
        target
        for target, digest in now.items()
        if then.get(target, digest) not in (digest, digest.partition("-")[0])
    ]


def short_digest(digest: str) -> str:
    """Return a form to show and to group by, in which an empty second part is left out."""
    first, _, second = digest.partition("-")
    return first[:8] if second in ("", _NOTHING_ELSE) else f"{first[:8]}-{second}"


def _digest(target: str) -> str:
    from factoriax.trainer.storage.plugin_source import Reader, cells, of_a_script

    part = import_target(target, "plug-in")
    part = inspect.unwrap(getattr(part, "func", part))
    module = sys.modules.get(getattr(part, "__module__", ""))
    names = {*target.split("."), getattr(part, "__qualname__", "").partition(".")[0]}
    if getattr(module, "__file__", None):
        direct = list(Reader().module(module, names))
    else:  # a notebook has no file, but its functions know their cells
        direct = [text for cell in cells(part) for text in Reader().file(cell, None, names)]

    reader = Reader(installed=target.partition(".")[0])
    along = map(sys.modules.get, itertools.accumulate(target.split("."), "{}.{}".format))
    # Of the packages along the way, only the last names the target.
    naming = [one for one in along if one is not None][-1:]
    every = [text for one in (module, *naming) for text in reader.module(one, names)]
    if module is not None and module.__name__ == "__main__":
        every += of_a_script(part, reader, set())
    others = [text for text in every if text not in direct]
    return f"{_hashed(direct)[:16]}-{_hashed(others)[:8] if others else _NOTHING_ELSE}"


def _hashed(texts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()
