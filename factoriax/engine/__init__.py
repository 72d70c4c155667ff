"""The rules of the game, as pure JAX functions."""

from factoriax.common.registry import on_first_use
from factoriax.game.engine.constants import (
    MAX_ACHIEVEMENTS,
    MINEABLE_BLOCKS,
    Action,
    BlockType,
    Direction,
    ItemType,
    Machine,
)
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.platforms import by_platform, unfused
from factoriax.game.engine.recipes import Recipe, RecipeBook
from factoriax.game.engine.rules import tick
from factoriax.game.engine.snapshots import from_arrays, to_arrays
from factoriax.game.engine.state import EnvState

__all__ = [
    "MAX_ACHIEVEMENTS",
    "MINEABLE_BLOCKS",
    "Action",
    "BlockType",
    "Direction",
    "EnvParams",
    "EnvState",
    "ItemType",
    "Machine",
    "Recipe",
    "RecipeBook",
    "by_platform",
    "from_arrays",
    "tick",
    "to_arrays",
    "unfused",
]

__getattr__ = on_first_use(__name__)
