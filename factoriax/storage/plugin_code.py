"""Digests of the code of a run's plug-ins, to tell when it has been edited.

A digest covers the statements that a target's definition refers to, and the user's modules that
those import. It leaves out comments, layout, the rest of the file and installed libraries.
"""

import ast
import contextlib
import hashlib
import importlib.util
import inspect
import itertools
import linecache
import sys
from collections.abc import Iterator, Mapping
from importlib.machinery import ModuleSpec
from typing import Any

from factoriax.config.schema import Config
from factoriax.plugins import LIBRARIES, TARGET, import_target
from factoriax.storage.trust import plugins_of


def digests(config: Config) -> dict[str, str]:
    """By target. It imports them, so the config must be trusted."""
    return {call[TARGET]: _digest(call[TARGET]) for call in plugins_of(config)}


def edited(config: Config, stored: Mapping[str, Any]) -> str:
    """The targets whose code differs from that under `code` in a summary or a checkpoint."""
    return ", ".join(changed_targets(stored.get("code") or {}, digests(config)))


def changed_targets(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Return the targets whose digests differ. The oldest runs stored none, and so fit any code."""
    return [target for target, digest in now.items() if then.get(target, digest) != digest]


def _digest(target: str) -> str:
    part = import_target(target, "plug-in")
    part = inspect.unwrap(getattr(part, "func", part))
    module = sys.modules.get(getattr(part, "__module__", ""))
    file, package = getattr(module, "__file__", None), getattr(module, "__package__", None)
    names = {*target.split("."), getattr(part, "__qualname__", "").partition(".")[0]}
    code = [_statements(one, package, names, set()) for one in ([file] if file else _cells(part))]
    return hashlib.sha256("\n".join(itertools.chain(*code)).encode()).hexdigest()[:16]


def _cells(part: Any) -> list[str]:
    """A notebook has no file, but its functions know their cells."""
    members = vars(part).values() if inspect.isclass(part) else [part]
    return sorted({inspect.getfile(inspect.unwrap(m)) for m in members if inspect.isfunction(m)})


def _is_the_users(file: str, package: str | None) -> bool:
    return not (file.startswith(LIBRARIES) or f"{package}.".startswith("factoriax."))


def _statements(
    file: str, package: str | None, names: set[str] | None, seen: set[str]
) -> Iterator[str]:
    """Those that these names depend on; with None, all of them."""
    if file in seen or not _is_the_users(file, package):
        return
    seen.add(file)
    linecache.checkcache(file)
    body = ast.parse("".join(linecache.getlines(file))).body
    for statement in body if names is None else _needed(body, names):
        yield ast.unparse(statement)
        for name in _imports(statement, package):
            for spec in _modules(name):
                yield from _statements(str(spec.origin), spec.parent, None, seen)


def _needed(body: list[ast.stmt], names: set[str]) -> list[ast.stmt]:
    needed = [statement for statement in body if _bound_by(statement) & names]
    used = _names_in(*needed)
    return needed if used <= names else _needed(body, names | used)


def _modules(name: str) -> Iterator[ModuleSpec]:
    """Those along a dotted name, as far as they are the user's."""
    for start in itertools.accumulate(name.split("."), "{}.{}".format):
        spec = None
        with contextlib.suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(start)
        if spec is None or not _is_the_users(spec.origin or "", spec.parent):
            return
        if spec.has_location:
            yield spec


def _names_in(*nodes: ast.AST) -> set[str]:
    return {one.id for node in nodes for one in ast.walk(node) if isinstance(one, ast.Name)}


def _bound_by(node: ast.AST) -> set[str]:
    """The names that a statement defines, imports or assigns into."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.alias):
        return {node.asname or node.name.partition(".")[0]}
    if isinstance(getattr(node, "ctx", None), ast.Store):
        return _names_in(node)
    return set().union(*map(_bound_by, ast.iter_child_nodes(node)))


def _imports(statement: ast.stmt, package: str | None) -> Iterator[str]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (source, *(f"{source}.{alias.name}" for alias in node.names))
