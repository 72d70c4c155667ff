"""A factory-building grid world for reinforcement learning, and its trainer, in pure JAX."""

from typing import TYPE_CHECKING

from factoriax.common import sources as sources  # early, to see the files before they are read
from factoriax.common.registry import on_first_use
from factoriax.game.engine.observations import OBSERVATIONS
from factoriax.game.engine.rewards import REWARDS
from factoriax.game.env.base import Environment, Outcome
from factoriax.game.env.capabilities import Capabilities
from factoriax.game.env.single import FactoriaxEnv
from factoriax.game.env.vector import VectorEnv
from factoriax.game.env.wrappers import StatefulWrapper, Wrapper, WrapperState
from factoriax.game.levels import LEVELS, Level

if TYPE_CHECKING:
    from factoriax.game.env.making import make, make_factory
    from factoriax.game.env.skills import SkillEnv
    from factoriax.game.text import action_named, describe, why_not
    from factoriax.trainer.runs.policy import load_policy
    from factoriax.trainer.runs.stopping import Validation
    from factoriax.trainer.runs.training import train

__all__ = [
    "LEVELS",
    "OBSERVATIONS",
    "REWARDS",
    "Capabilities",
    "Environment",
    "FactoriaxEnv",
    "Level",
    "Outcome",
    "SkillEnv",
    "StatefulWrapper",
    "Validation",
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


# A program loads only those of these that it uses.
__getattr__ = on_first_use(
    __name__,
    {
        "factoriax.game.env.making": ["make", "make_factory"],
        "factoriax.game.env.skills": ["SkillEnv"],
        "factoriax.game.text": ["action_named", "describe", "why_not"],
        "factoriax.trainer.runs.policy": ["load_policy"],
        "factoriax.trainer.runs.stopping": ["Validation"],
        "factoriax.trainer.runs.training": ["train"],
    },
)
