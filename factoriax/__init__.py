"""A factory-building grid world for reinforcement learning, and its trainer, in pure JAX."""

import importlib
from typing import TYPE_CHECKING, Any

from factoriax import startup as startup
from factoriax.caching import sources as sources  # early, to see the files before they are read
from factoriax.engine.observations import OBSERVATIONS
from factoriax.engine.rewards import REWARDS
from factoriax.env.base import Environment, Outcome
from factoriax.env.making import make, make_factory
from factoriax.env.single import FactoriaxEnv
from factoriax.env.skills import SkillEnv
from factoriax.env.vector import VectorEnv
from factoriax.env.wrappers import StatefulWrapper, Wrapper, WrapperState
from factoriax.levels import LEVELS, Level

if TYPE_CHECKING:
    from factoriax.runs.policy import load_policy
    from factoriax.runs.training import train
    from factoriax.text import action_named, describe, why_not

__all__ = [
    "LEVELS",
    "OBSERVATIONS",
    "REWARDS",
    "Environment",
    "FactoriaxEnv",
    "Level",
    "Outcome",
    "SkillEnv",
    "StatefulWrapper",
    "VectorEnv",
    "Wrapper",
    "WrapperState",
    "action_named",
    "describe",
    "load_policy",
    "make",
    "make_factory",
    "train",
    "why_not",
]


def __getattr__(name: str) -> Any:
    """Imports the trainer and the texts on first use: the environments do without them."""
    modules = {"load_policy": "runs.policy", "train": "runs.training"}
    modules |= dict.fromkeys(("action_named", "describe", "why_not"), "text")
    if name not in modules:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"factoriax.{modules[name]}"), name)
