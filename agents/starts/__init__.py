"""Sources of start states."""

from .curriculum import Curriculum
from .learnability import Learnability

__all__ = ["Curriculum", "Learnability"]
