"""A classical solver that anneals a factory's layout, and has the engine mark each one."""

from factoriax.game.scripted.annealer.search import anneal

__all__ = ["anneal"]
