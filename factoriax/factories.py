"""The factory benchmark: tasks, the score of a blueprint, and entries."""

from factoriax.game.factories.entries.marking import mark, statement
from factoriax.game.factories.entries.submissions import Submission
from factoriax.game.factories.levels import FACTORY_LEVELS
from factoriax.game.factories.pieces import KINDS, PIECES, piece
from factoriax.game.factories.scoring import score_blueprints
from factoriax.game.factories.sets import fresh_tasks, frozen_tasks
from factoriax.game.factories.tasks import FactoryTask
from factoriax.game.factories.words.text import write_blueprint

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
