"""Somebody to imitate, and states to start from: a script, a search or a task's own solution."""

from factoriax.trainer.teachers import Advice, Teacher, teacher_of

__all__ = ["Advice", "Teacher", "teacher_of"]
