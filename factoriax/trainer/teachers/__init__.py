"""Somebody to imitate, and states to start from: a script, a search or a task's own solution.

These names are public.
"""

from typing import Any

from factoriax.game.env.base import Environment
from factoriax.game.env.factory import FactoryEnv
from factoriax.trainer.teachers.base import Advice, Teacher
from factoriax.trainer.teachers.script import ScriptTeacher
from factoriax.trainer.teachers.search import SearchTeacher
from factoriax.trainer.teachers.solution import SolutionTeacher

__all__ = ["Advice", "Teacher", "teacher_of"]


def teacher_of(env: Environment[Any, Any], source: str = "scripted") -> Teacher:
    """Return the environment's teacher under this `agent.curriculum.source`, or raise why not."""
    if source == "search":
        return SearchTeacher(env)
    return SolutionTeacher(env) if isinstance(env.unwrapped, FactoryEnv) else ScriptTeacher(env)
