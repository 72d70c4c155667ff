"""A classical place-and-route planner. It sees only the task, and never runs the engine."""

from factoriax.game.scripted.planner import plan

__all__ = ["plan"]
