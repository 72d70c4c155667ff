"""The levels, and finding one by name."""

from factoriax.levels.level import Level
from factoriax.levels.scenarios import SCENARIOS
from factoriax.levels.skills import SKILLS
from factoriax.registry import Registry

__all__ = ["LEVELS", "Level"]

LEVELS = Registry("level", {level.name: level for level in (*SKILLS, *SCENARIOS.values())})


def find_level(level: Level | str) -> Level:
    """The level with this registered or published name."""
    if isinstance(level, Level):
        return level
    return SCENARIOS.get(level) or LEVELS[level]
