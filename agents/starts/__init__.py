"""Sources of start states."""

from .curriculum import Curriculum
from .learnability import Learnability
from .overtime import Overtime

__all__ = ["Curriculum", "Learnability", "Overtime"]
