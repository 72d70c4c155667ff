"""Somebody to imitate, and states to start from: a script, a search or a task's own solution."""

from typing import Literal

from factoriax.game.env.base import Environment
from factoriax.trainer.teachers.base import Advice, Params, State, Teacher

__all__ = ["Advice", "Teacher", "teacher_of"]


def teacher_of(
    env: Environment[State, Params],
    source: Literal["none", "scripted", "own", "search"] = "scripted",
) -> Teacher:
    """Return the teacher of an environment. Only that teacher's code is imported.

    Args:
        env: The environment, with its wrappers.
        source: The value of `agent.curriculum.source`.

    Returns:
        The search, if that is the source. Otherwise a factory is taught by each task's own
        solution, and a level by its scripted player.

    Raises:
        InputError: If that teacher cannot play this environment.
    """
    if source == "search":
        from factoriax.trainer.teachers.search import SearchTeacher

        return SearchTeacher(env)
    from factoriax.game.env.factory import FactoryEnv

    if isinstance(env.unwrapped, FactoryEnv):
        from factoriax.trainer.teachers.solution import SolutionTeacher

        return SolutionTeacher(env)
    from factoriax.trainer.teachers.script import ScriptTeacher

    return ScriptTeacher(env)
