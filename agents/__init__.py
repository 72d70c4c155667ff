"""What acts or learns: algorithms, networks, bonuses and sources of starts. Pure and jittable.

All of it is written against the public names of `factoriax`, as anyone's plug-in is.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from factoriax import load_policy, train

    from .base import NetworkAlgorithm
    from .ppo import PPO
    from .pqn import PQN

__all__ = ["PPO", "PQN", "NetworkAlgorithm", "load_policy", "train"]

_MODULES = {"PPO": ".ppo", "PQN": ".pqn", "NetworkAlgorithm": ".base"}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the scripted players need no trainer."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES.get(name, "factoriax"), __name__), name)
