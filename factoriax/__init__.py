"""A factory-building grid world for reinforcement learning, in pure JAX."""

from factoriax.engine.observations import OBSERVATIONS
from factoriax.engine.rewards import REWARDS
from factoriax.env.single import FactoriaxEnv, make
from factoriax.env.vector import VectorEnv
from factoriax.levels import LEVELS, Level

__all__ = ["LEVELS", "OBSERVATIONS", "REWARDS", "FactoriaxEnv", "Level", "VectorEnv", "make"]
