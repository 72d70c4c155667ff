"""Which of the calls that a stored config names may be made.

Our built-in parts always may. Any other must be one that this user has trained with, or has said
that they trust. Those are kept as empty files in the user's own state folder, where no run's
folder can add one.
"""

import contextlib
import hashlib
import importlib
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from factoriax.config.schema import Config
from factoriax.errors import InputError
from factoriax.plugins import TARGET

Call = Mapping[str, Any]  # a `_target_` and its arguments

# What these modules define is pure: it opens no file, and imports nothing by name.
_PURE = ("agents", "engine.rewards", "engine.observations", "levels.open_world")
_IS_PURE = rf"factoriax\.({'|'.join(map(re.escape, _PURE))})"
_in_this_process: set[str] = set()  # a user may have no folder to keep them in


def is_built_in(target: object) -> bool:
    """Defined in one of our pure modules, and not merely reachable through one."""
    if not (isinstance(target, str) and re.fullmatch(rf"{_IS_PURE}(\.[A-Za-z]\w*)+", target)):
        return False
    module, _, name = target.rpartition(".")
    with contextlib.suppress(ImportError, AttributeError):
        return bool(re.match(_IS_PURE, getattr(importlib.import_module(module), name).__module__))
    return False


def _foreign_calls(data: Any) -> Iterator[Call]:
    if isinstance(data, Mapping):
        if data.get(TARGET) is not None and not is_built_in(data[TARGET]):
            yield data
        data = list(data.values())
    for item in data if isinstance(data, list | tuple) else ():
        yield from _foreign_calls(item)


def has_plugins(data: Any) -> bool:
    """Whether these settings name any code but our built-in parts."""
    return any(_foreign_calls(data))


def plugins_of(config: Config) -> list[Call]:
    parts = [
        {**part.arguments, TARGET: part._target_} for part in (config.level, config.observation)
    ]
    sections = config.reward.terms, config.agent, config.wrappers
    return list(_foreign_calls([*parts, config.level.of, *sections]))


def _tokens(call: Call) -> set[str]:
    """A name means other code in another working folder. So a call is known together with the
    place of its module, which may then be edited, or with its text, which may then be moved.
    """
    name = str(call[TARGET]).partition(".")[0]
    spec = PathFinder.find_spec(name, [*sys.path, str(Path.cwd())])  # this imports nothing
    places = (spec.submodule_search_locations or [str(spec.origin)]) if spec else []
    sources = [os.fsencode(str(sorted({os.path.realpath(place) for place in places})))]
    if spec and spec.origin and spec.submodule_search_locations is None:
        sources.append(b"text " + Path(spec.origin).read_bytes())
    text = json.dumps(call, sort_keys=True, default=str).encode()
    return {hashlib.sha256(text + source).hexdigest() for source in sources}


def _ledger() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(state, "factoriax", "trusted")


def remember(config: Config) -> None:
    """This user trusts its calls."""
    for token in {token for call in plugins_of(config) for token in _tokens(call)}:
        _in_this_process.add(token)
        with contextlib.suppress(OSError, RuntimeError):  # no home, or one that is read-only
            _ledger().mkdir(parents=True, exist_ok=True)
            (_ledger() / token).touch()


def _is_known(token: str) -> bool:
    with contextlib.suppress(OSError, RuntimeError):
        return token in _in_this_process or (_ledger() / token).exists()
    return False


def require_trust(config: Config, source: Path, trust: bool) -> None:
    """Before anything is built from settings that come from `source`."""
    if trust:
        remember(config)
    unknown = [call for call in plugins_of(config) if not any(map(_is_known, _tokens(call)))]
    if unknown:
        names = ", ".join(dict.fromkeys(f"{call[TARGET]!r:.80}" for call in unknown))
        raise InputError(
            f"{source} would call {names}, which you have not trained with from this working "
            "folder. If you trust that code and its arguments in config.yaml, say so once: "
            "--trust for eval and play, trust=true to train, trust=True for load_policy."
        )
