"""Which of the calls that a stored config names may be made.

Our built-in parts always may. Any other must be one that this user has trained with, or has said
that they trust. Those are kept as empty files in the user's own state folder, where no run's
folder can add one.
"""

import contextlib
import functools
import hashlib
import importlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from factoriax.errors import InputError
from factoriax.trainer.config.schema import Config
from factoriax.trainer.plugins import LIBRARIES, TARGET, places_of

Call = Mapping[str, Any]  # a `_target_` and its arguments

# What these modules define is pure: it opens no file, and imports nothing by name.
_PURE = ("agents", "engine.rewards", "engine.observations", "levels.open_world")
_IS_PURE = rf"factoriax\.(game\.)?({'|'.join(map(re.escape, _PURE))})"
_NAME = r"[A-Za-z]\w*"
_HOW_FOR_A_RUN = "--trust to a command, trust=true to train, trust=True for load_policy"
_in_this_process: set[str] = set()  # a user may have no folder to keep them in


def is_built_in(target: object) -> bool:
    """Return whether a pure module of ours defines a target, and does not merely import it."""
    path = rf"({_IS_PURE}(\.{_NAME})*|factoriax)\.{_NAME}"
    if not (isinstance(target, str) and re.fullmatch(path, target)):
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
    sections = config.reward.terms, config.agent, config.wrappers, vars(config.members)
    return list(_foreign_calls([*parts, config.level.of, *sections]))


def _token(call: Call, code: str) -> str:
    plain = json.loads(json.dumps(call, default=str))  # numbers and text as keys would not sort
    return hashlib.sha256(os.fsencode(json.dumps(plain, sort_keys=True) + code)).hexdigest()


def _place(target: str) -> str:
    """A name means other code in another working folder. So a call is known together with the
    place of its module, which may then be edited.
    """
    return str(sorted(map(str, places_of(target))))


def _contents(target: str, vetted: bool = False) -> str | None:
    """A call is also known together with all the code that it can import from the user's folders,
    which may then be moved. None stands for code that cannot be told by its text.

    If `vetted`, that includes code whose cached bytecode differs from its text.
    """
    from factoriax.trainer.storage.folder_code import digest_of, modules_in, runs_as_written

    homes = [place.parent for place in places_of(target)]
    if not homes or str(homes[0]).startswith(LIBRARIES):
        return None
    listed = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    digests = []
    for folder in dict.fromkeys([*homes, *(Path(name).resolve() for name in listed)]):
        modules = modules_in(folder)
        if modules is None or (vetted and not all(map(runs_as_written, modules))):
            return None
        try:
            digests.append(digest_of(folder, modules))
        except OSError:
            return None
    return f"contents {digests}"


def _ledger() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(state, "factoriax", "trusted")


def remember(config: Config) -> None:
    """Note that this user trusts the calls that these settings name."""
    contents = functools.cache(_contents)
    for call in plugins_of(config):
        target = str(call[TARGET])
        for code in filter(None, (_place(target), contents(target))):
            _in_this_process.add(token := _token(call, code))
            with contextlib.suppress(OSError, RuntimeError):  # no home, or one that is read-only
                _ledger().mkdir(parents=True, exist_ok=True)
                (_ledger() / token).touch()


def _is_known(call: Call, code: str | None) -> bool:
    if code is not None:
        with contextlib.suppress(OSError, RuntimeError):
            token = _token(call, code)
            return token in _in_this_process or (_ledger() / token).exists()
    return False


def _is_trusted(call: Call) -> bool:
    target = str(call[TARGET])
    if _is_known(call, _place(target)):
        return True
    # Bytecode is read only once the text beside it is known to be the user's.
    return _is_known(call, _contents(target)) and _is_known(call, _contents(target, vetted=True))


def require_trust(config: Config, source: object, trust: bool, how: str = _HOW_FOR_A_RUN) -> None:
    """The gate for settings from a file, which they pass before anything is built from them.

    `source` names that file, and `how` tells the user how to trust it.
    """
    if trust:
        remember(config)
    if unknown := [call for call in plugins_of(config) if not _is_trusted(call)]:
        names = ", ".join(dict.fromkeys(f"{call[TARGET]!r:.80}" for call in unknown))
        raise InputError(
            f"{source} would call {names}, which you have not trained with from this working "
            f"folder. If you trust that code and its arguments, say so once: {how}."
        )
