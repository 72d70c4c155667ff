"""The factory benchmark: tasks, and the score of a blueprint. These names are public."""

from factoriax.factories.levels import FACTORY_LEVELS
from factoriax.factories.pieces import KINDS, PIECES, piece
from factoriax.factories.scoring import score_blueprints
from factoriax.factories.sets import TEST_SET, fresh_tasks, frozen_tasks
from factoriax.factories.tasks import FactoryTask

__all__ = [
    "FACTORY_LEVELS",
    "KINDS",
    "PIECES",
    "TEST_SET",
    "FactoryTask",
    "fresh_tasks",
    "frozen_tasks",
    "piece",
    "score_blueprints",
]
