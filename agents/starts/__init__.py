"""Sources of start states."""

from .curriculum import Curriculum

__all__ = ["Curriculum"]
