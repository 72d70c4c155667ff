"""The factory benchmark: tasks, the score of a blueprint, and entries. These names are public."""

from factoriax.factories.levels import FACTORY_LEVELS
from factoriax.factories.marking import mark, statement
from factoriax.factories.pieces import KINDS, PIECES, piece
from factoriax.factories.scoring import score_blueprints
from factoriax.factories.sets import fresh_tasks, frozen_tasks
from factoriax.factories.submissions import Submission
from factoriax.factories.tasks import FactoryTask
from factoriax.factories.text import write_blueprint

__all__ = [
    "FACTORY_LEVELS",
    "KINDS",
    "PIECES",
    "FactoryTask",
    "Submission",
    "fresh_tasks",
    "frozen_tasks",
    "mark",
    "piece",
    "score_blueprints",
    "statement",
    "write_blueprint",
]
