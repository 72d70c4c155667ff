"""From a blueprint to the actions of a player who builds it."""

from factoriax.game.scripted.builder import build

__all__ = ["build"]
