"""The levels, and finding one by name. A family is imported when one of its levels is looked up."""

import os

from factoriax.common.registry import Deferred, Registry
from factoriax.game.levels.level import Level

__all__ = ["LEVELS", "Level"]

# By module, the levels that it defines. Each is a constant there, under its name in capitals.
_FAMILIES = {
    "skills": (
        "fill_pallet",
        "craft_pallets",
        "craft_miners",
        "deploy_miner",
        "place_and_fuel",
        "mining_factory",
        "withdraw_ore",
        "deposit_into_pallets",
        "pickup_machines",
        "belt_line",
        "assembler_production",
    ),
    "missions": ("go_to_machine", "fetch_machine", "put_near", "ordered_pickup", "memory_corridor"),
    "scenarios": ("mining", "miner_bootstrap", "easy_rocket", "science_tiers", "rocket"),
    "open_world": ("open_world",),
    "teams": ("team_mining", "team_relay", "team_assembly"),
}

# For each name that the reference gives a scenario, ours.
PUBLISHED_NAMES = {
    "Mining-v1": "mining",
    "MinerBootstrap-v1": "miner_bootstrap",
    "EasyRocket-v1": "easy_rocket",
    "ScienceTiers-v1": "science_tiers",
    "Rocket-v1": "rocket",
}

LEVELS: Registry[Level] = Registry(
    "level",
    {
        name: Deferred(f"{__name__}.{family}:{name.upper()}")
        for family, names in _FAMILIES.items()
        for name in names
    },
)
"""The built-in levels by name, used like a dict. Assign a `Level` to a name to add one."""


def find_level(level: Level | str | os.PathLike[str]) -> Level:
    """Return the level with this registered or published name, or the one in this file."""
    if isinstance(level, Level):
        return level
    if not isinstance(level, str) or (level not in LEVELS and ("." in level or os.sep in level)):
        from factoriax.game.levels.files import load_level

        return load_level(level)
    if level in PUBLISHED_NAMES:  # it stays as published, whatever has been assigned to `LEVELS`
        from factoriax.game.levels.scenarios import SCENARIOS

        return SCENARIOS[level]
    return LEVELS[level]
