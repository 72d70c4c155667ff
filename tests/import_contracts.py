"""Contracts for import-linter. Its own cannot see `agents/` under its installed name, nor tell
a module's public names from the rest.
"""

import ast
import importlib
from pathlib import Path

from importlinter import Contract, ContractCheck, fields, output


class _EachImport(Contract):
    folders = fields.ListField(subfield=fields.StringField())
    modules = fields.ListField(subfield=fields.StringField())

    def check(self, graph, verbose):
        faults = [
            f"{path}:{node.lineno} imports {name}"
            for folder in self.folders
            for path in sorted(Path(folder).rglob("*.py"))
            for node in ast.walk(ast.parse(path.read_bytes()))
            if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0)
            for alias in node.names
            if not self.allows(name := f"{getattr(node, 'module', '')}.{alias.name}".lstrip("."))
        ]
        return ContractCheck(kept=not faults, metadata={"faults": faults})

    def render_broken_contract(self, check):
        for fault in check.metadata["faults"]:
            output.print_error(fault)


class NeverImports(_EachImport):
    def allows(self, name):
        return not any(f"{name}.".startswith(f"{module}.") for module in self.modules)


class PublicNames(_EachImport):
    def allows(self, name):
        module, _, last = name.rpartition(".")
        if name.split(".")[0] != "factoriax":
            return True
        return module in self.modules and last in importlib.import_module(module).__all__


class NoPrivateNames(_EachImport):
    """Of other libraries. `modules` are exempt."""

    def allows(self, name):
        private = any(part.startswith("_") and not part.endswith("__") for part in name.split("."))
        return not private or name.startswith(tuple(f"{module}." for module in self.modules))
