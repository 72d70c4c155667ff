"""The levels, and finding one by name."""

import os

from factoriax.common.registry import Registry
from factoriax.game.levels.files import load_level
from factoriax.game.levels.level import Level
from factoriax.game.levels.missions import MISSIONS
from factoriax.game.levels.open_world import OPEN_WORLD
from factoriax.game.levels.scenarios import SCENARIOS
from factoriax.game.levels.skills import SKILLS
from factoriax.game.levels.teams import TEAMS

__all__ = ["LEVELS", "Level"]

LEVELS = Registry(
    "level",
    {level.name: level for level in (*SKILLS, *MISSIONS, *SCENARIOS.values(), OPEN_WORLD, *TEAMS)},
)


def find_level(level: Level | str | os.PathLike[str]) -> Level:
    """The level with this registered or published name, or in this file."""
    if isinstance(level, Level):
        return level
    if not isinstance(level, str) or (level not in LEVELS and ("." in level or os.sep in level)):
        return load_level(level)
    return SCENARIOS.get(level) or LEVELS[level]
