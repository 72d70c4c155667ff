"""The levels, and finding one by name."""

from factoriax.common.registry import on_first_use
from factoriax.game.levels import LEVELS, Level

__all__ = ["LEVELS", "Level"]

__getattr__ = on_first_use(__name__)
