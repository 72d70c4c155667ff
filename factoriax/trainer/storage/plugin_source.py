"""Reading the statements that a plug-in depends on, for `plugin_code.py` to digest."""

import ast
import contextlib
import dis
import importlib.util
import inspect
import itertools
import linecache
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from types import CodeType, FunctionType, ModuleType
from typing import Any

from factoriax.trainer.plugins import LIBRARIES

# Our own agents rest on these too, and a run outlasts their upgrades.
_FRAMEWORKS = {"factoriax", "flax", "jax", "numpy", "optax", *sys.stdlib_module_names}
_CHANGING_METHODS = {"add", "append", "extend", "insert", "pop", "remove", "setdefault", "update"}
_texts: dict[str, tuple[list[Any], str]] = {}  # by file: what was loaded, and from which text


class Reader:
    """Yields the statements that some names depend on.

    With `installed`, the top package of the target, it also follows what the second part covers.
    """

    def __init__(self, installed: str | None = None) -> None:
        self.installed, self.thorough = installed, installed is not None
        self.seen: set[tuple[str, frozenset[str] | None]] = set()

    def module(self, module: ModuleType | None, names: set[str]) -> Iterator[str]:
        if module is not None and (file := getattr(module, "__file__", None)):
            yield from self.file(file, module.__name__, names, module.__package__)

    def file(
        self, file: str, module: str | None, names: set[str] | None, package: str | None = None
    ) -> Iterator[str]:
        """With None for the names, all of its statements."""
        visit = file, frozenset(names) if names and self.thorough else None
        if visit in self.seen or not self._is_the_users(file, module or ""):
            return
        self.seen.add(visit)
        body = ast.parse(_text(file, sys.modules.get(module or ""))).body
        for statement in body if names is None else self._needed(body, names):
            yield ast.unparse(statement)
            for name in _imports(statement, package):
                for spec in self._modules(name):
                    yield from self.file(str(spec.origin), spec.name, None, spec.parent)

    def _is_the_users(self, file: str, module: str) -> bool:
        top = module.partition(".")[0]
        if file.startswith(LIBRARIES):
            return top == self.installed and top not in _FRAMEWORKS and file.endswith(".py")
        return top != "factoriax"

    def _needed(self, body: list[ast.stmt], names: set[str]) -> list[ast.stmt]:
        needed = [one for one in body if _bound_by(one) & names or self._may_change(one, names)]
        used = _names_in(*needed)
        return needed if used <= names else self._needed(body, names | used)

    def _may_change(self, statement: ast.stmt, names: set[str]) -> bool:
        """Whether it imports with a star, or is a call such as `SIZES.update(width=8)`."""
        match statement:
            case ast.ImportFrom(names=[ast.alias(name="*")]):
                return self.thorough
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), method))):
                return self.thorough and name in names and method in _CHANGING_METHODS
        return False

    def _modules(self, name: str) -> Iterator[ModuleSpec]:
        """Those along a dotted name, as far as they are the user's."""
        for start in itertools.accumulate(name.split("."), "{}.{}".format):
            spec = None
            with contextlib.suppress(ImportError, ValueError):
                spec = importlib.util.find_spec(start)
            if spec is None or not self._is_the_users(spec.origin or "", spec.name):
                return
            if spec.has_location:
                yield spec


def _text(file: str, module: ModuleType | None) -> str:
    """Return the text that runs. An edit does not reach a module until it is loaded again."""
    linecache.checkcache(file)
    text = "".join(linecache.getlines(file))
    if module is None:
        return text
    own = [one for one in vars(module).values() if _module_of(one) == module.__name__]
    loaded = [module.__spec__, *(function.__code__ for one in own for function in _functions(one))]
    before, first = _texts.get(file, ([], text))
    if list(map(id, before)) == list(map(id, loaded)):
        return first
    _texts[file] = loaded, text
    return text


def _module_of(part: Any) -> str | None:
    return part.__module__ if inspect.isclass(part) or inspect.isfunction(part) else None


def _functions(part: Any) -> list[FunctionType]:
    members = vars(part).values() if inspect.isclass(part) else [part]
    return [inspect.unwrap(member) for member in members if inspect.isfunction(member)]


def cells(part: Any) -> list[str]:
    return sorted({inspect.getfile(function) for function in _functions(part)})


def of_a_script(part: Any, reader: Reader, seen: set[str]) -> Iterator[str]:
    """Yield the numbers and the code that a part reads from the variables of its script.

    A loop or an argument may set those, and in a notebook any other cell.
    """
    variables = vars(sys.modules["__main__"])
    own = [function for function in _functions(part) if function.__globals__ is variables]
    for name in (name for function in own for name in _globals_in(function.__code__)):
        if name in seen:
            continue
        seen.add(name)
        value = variables.get(name)
        numbers = value if isinstance(value, list | tuple) else [value]
        if all(isinstance(number, int | float) for number in numbers):
            yield f"{name} = {value!r}"
        elif _module_of(value) == "__main__":
            yield from (text for cell in cells(value) for text in reader.file(cell, None, {name}))
            yield from of_a_script(value, reader, seen)


def _globals_in(code: CodeType) -> Iterator[str]:
    yield from (one.argval for one in dis.get_instructions(code) if one.opname == "LOAD_GLOBAL")
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _globals_in(inner)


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
