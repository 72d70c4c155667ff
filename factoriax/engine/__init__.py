"""The rules of the game, as pure JAX functions."""

from factoriax.engine.constants import (
    MAX_ACHIEVEMENTS,
    MINEABLE_BLOCKS,
    Action,
    BlockType,
    Direction,
    ItemType,
    Machine,
)
from factoriax.engine.params import EnvParams
from factoriax.engine.platforms import by_platform, unfused
from factoriax.engine.recipes import Recipe, RecipeBook
from factoriax.engine.rules import tick
from factoriax.engine.snapshots import from_arrays, to_arrays
from factoriax.engine.state import EnvState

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
