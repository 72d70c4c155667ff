"""The factory benchmark: tasks, the score of a blueprint, and entries."""

from typing import TYPE_CHECKING

from factoriax.common.registry import on_first_use

if TYPE_CHECKING:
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

# A network that needs only `PIECES` loads neither the generator nor the marking.
__getattr__ = on_first_use(
    __name__,
    {
        "factoriax.game.factories.entries.marking": ["mark", "statement"],
        "factoriax.game.factories.entries.submissions": ["Submission"],
        "factoriax.game.factories.levels": ["FACTORY_LEVELS"],
        "factoriax.game.factories.pieces": ["KINDS", "PIECES", "piece"],
        "factoriax.game.factories.scoring": ["score_blueprints"],
        "factoriax.game.factories.sets": ["fresh_tasks", "frozen_tasks"],
        "factoriax.game.factories.tasks": ["FactoryTask"],
        "factoriax.game.factories.words.text": ["write_blueprint"],
    },
)
