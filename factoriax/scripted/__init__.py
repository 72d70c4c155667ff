"""Scripted players: they prove the levels solvable, give a score to beat, and teach."""

from factoriax.common.registry import on_first_use
from factoriax.game.scripted import scripted_player

__all__ = ["scripted_player"]

__getattr__ = on_first_use(__name__)
