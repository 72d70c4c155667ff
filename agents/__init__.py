"""Agents: pure and jittable. Everything that touches the host is in `run` and `commands`."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from factoriax.runs.saved import load_policy
    from factoriax.runs.training import train

__all__ = ["load_policy", "train"]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the scripted players and `factoriax list` need no trainer."""
    modules = {"load_policy": "saved", "train": "training"}
    if name not in modules:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"factoriax.runs.{modules[name]}"), name)
