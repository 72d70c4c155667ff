"""Users' code, named by `_target_`: importing it, and short errors that name it."""

import contextlib
import importlib
import inspect
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

from factoriax.errors import InputError, UnknownNameError

__all__ = ["BrokenRuleError", "blamed", "require_shapes"]

TARGET = "_target_"


class BrokenRuleError(TypeError):
    """A plug-in's result is not what its interface asks for. `blamed` adds whose it is."""


def import_target(target: object, what: str) -> Callable[..., Any]:
    """A function or class by its dotted path. The working folder is searched, as `python` would."""
    if not isinstance(target, str) or "." not in target:
        raise InputError(f"Cannot import the {what} {target!r}: write it as module.name.")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    module, _, name = target.rpartition(".")
    try:
        found: Callable[..., Any] = getattr(importlib.import_module(module), name)
    except Exception as error:  # importing runs the module
        missing = isinstance(error, ModuleNotFoundError) and target.startswith(f"{error.name}.")
        hint = " Run from the folder that holds it, or add that to PYTHONPATH." if missing else ""
        raise InputError(f"Cannot import the {what} {target!r}: {_cause(error)}.{hint}") from error
    if not callable(found):
        raise InputError(f"The {what} {target!r} is not a function or a class.")
    return found


def check_call(
    function: Callable[..., Any], key: str, given: Sequence[str], arguments: Mapping[str, Any]
) -> None:
    """That it takes the values that we give, then the arguments from the config at this key."""
    signature = inspect.signature(function)
    if all(p.kind is not p.VAR_KEYWORD for p in signature.parameters.values()):
        for name in arguments.keys() - signature.parameters.keys():
            if inspect.isclass(function) and name in inspect.get_annotations(function):
                raise InputError(
                    f"{name_of(function)} needs @dataclasses.dataclass to take {name}."
                )
            known = list(signature.parameters)[len(given) :]
            raise UnknownNameError.among(f"argument of {name_of(function)} in {key}", name, known)
    try:
        signature.bind(*given, **arguments)
    except TypeError as error:
        wanted = f"({', '.join(given)}) and " if given else ""
        raise InputError(
            f"{name_of(function)} must take {wanted}the other keys of {key}: {error}."
        ) from None


def instantiate(data: Any, key: str) -> Any:
    """Plain data, with each mapping that has a `_target_` replaced by what calling that gives."""
    if isinstance(data, list | tuple):
        return [instantiate(item, key) for item in data]
    if not isinstance(data, Mapping):
        return data
    arguments = {k: instantiate(v, f"{key}.{k}") for k, v in data.items() if k != TARGET}
    if TARGET not in data:
        return arguments
    function = import_target(data[TARGET], key.rpartition(".")[2])
    check_call(function, key, (), arguments)
    with blamed(function):
        return function(**arguments)


def name_of(part: object) -> str:
    if isinstance(part, str):
        return part
    named: Any = getattr(part, "func", part)
    named = named if hasattr(named, "__qualname__") else type(named)
    return f"{named.__module__}.{named.__qualname__}"


@contextlib.contextmanager
def blamed(part: object, method: str = "") -> Iterator[None]:
    """Turns an error in a user's function or object into a short one that names it."""
    name = name_of(part) + (f".{method}" if method else "")
    try:
        yield
    except InputError:
        raise
    except BrokenRuleError as error:
        raise InputError(f"{name}: {error}") from None
    except Exception as error:
        if name.startswith("factoriax."):
            raise
        raise InputError(f"{name} failed: {_cause(error)}.") from error


@contextlib.contextmanager
def refusing(check: Callable[..., None]) -> Iterator[None]:
    """Around a plug-in's check, whose `ValueError` is a message for the user."""
    with blamed(check):
        try:
            yield
        except ValueError as error:
            raise InputError(str(error)) from None


def _cause(error: Exception) -> str:
    """Its first line, and the last place in its traceback that is no library's."""
    libraries = *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), "<"
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        file, module = frame.f_code.co_filename, frame.f_globals.get("__name__", "")
        if not (file.startswith(libraries) or module.startswith("factoriax.")):
            place = f" ({Path(file).name}, line {line})"
    text = str(error).strip().split("\n")[0].rstrip(".")[:300]
    return f"{type(error).__name__}: {text}{place}"


def require_shapes(what: str, found: Any, wanted: Any) -> None:
    """That two trees have the same structure, shapes and types."""

    def described(tree: Any) -> dict[str, str]:
        return {
            jax.tree_util.keystr(path): f"{jnp.result_type(leaf)}{list(getattr(leaf, 'shape', ()))}"
            for path, leaf in jax.tree.leaves_with_path(tree)
        }

    has, needs = described(found), described(wanted)
    for path in needs | has:
        if has.get(path) != needs.get(path):
            wrong = f"must be {needs.get(path, 'absent')}, not {has.get(path, 'absent')}"
            raise BrokenRuleError(f"{what}{path} {wrong}.")
    structure: object = jax.tree.structure(wanted)
    if structure != jax.tree.structure(found):
        raise BrokenRuleError(f"{what} must keep its structure: {structure}.")


def pair(result: Any, parts: str) -> tuple[Any, Any]:
    """A plug-in's result, which must be these two parts."""
    if not isinstance(result, tuple) or len(result) != 2:
        raise BrokenRuleError(f"It must return {parts}.")
    return result
