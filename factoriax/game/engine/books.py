"""The recipe books that ship with the game."""

import dataclasses

from factoriax.common.registry import Registry
from factoriax.game.engine.constants import ItemType
from factoriax.game.engine.recipes import Recipe, RecipeBook

_BASE = [
    Recipe("iron_plate", {"iron_ore": 1, "coal": 1}, ticks=2, machine="furnace"),
    Recipe("copper_plate", {"copper_ore": 1, "coal": 1}, ticks=2, machine="furnace"),
    Recipe("tin_plate", {"tin_ore": 1, "coal": 1}, ticks=2, machine="furnace"),
    Recipe("wafer", {"silicon": 1, "coal": 1}, ticks=2, machine="furnace"),
    Recipe("frame", {"iron_plate": 1, "tin_plate": 1}, ticks=4),
    Recipe("circuit", {"copper_plate": 1, "wafer": 1}, ticks=4),
    Recipe("wire", {"copper_plate": 1, "tin_plate": 1}, ticks=4),
    Recipe("motor", {"frame": 1, "wire": 1}, ticks=6),
    Recipe("sensor", {"circuit": 1, "wire": 1}, ticks=6),
    Recipe("conveyor_belt", {"iron_plate": 1, "copper_plate": 1}, ticks=4),
    Recipe("miner", {"iron_plate": 1, "wire": 1}, ticks=6),
    Recipe("assembler", {"frame": 1, "circuit": 1}, ticks=8),
    Recipe("pallet", {"tin_plate": 1, "wire": 1}, ticks=4),
    Recipe("arm", {"copper_plate": 1, "wire": 1}, ticks=4),
    Recipe("furnace", {"iron_plate": 1, "refractory": 1}, ticks=6),
    Recipe("tier1_science_pack", {"motor": 1, "tin_plate": 1}, ticks=8),
    Recipe("tier2_science_pack", {"sensor": 1, "wafer": 1}, ticks=8),
    Recipe("tier3_science_pack", {"tier2_science_pack": 1, "sensor": 1}, ticks=8),
    Recipe("rocket", {"hull": 6, "rocket_core": 4}, ticks=300),
    Recipe("science_lab", {"circuit": 2, "motor": 2}, ticks=8),
    Recipe("splitter", {"tin_plate": 1, "coal": 1}, ticks=4),
    Recipe("crossing", {"copper_plate": 1, "coal": 1}, ticks=4),
    Recipe("refractory", {"limestone": 1, "coal": 1}, ticks=4, machine="furnace"),
    Recipe("hull", {"frame": 2, "iron_plate": 2}, ticks=8),
    Recipe("engine_unit", {"motor": 2, "wire": 1}, ticks=8),
    Recipe("avionics", {"circuit": 2, "sensor": 2}, ticks=10),
    Recipe("rocket_core", {"engine_unit": 1, "avionics": 1}, ticks=10),
]

_EASY_ROCKET = [
    Recipe("miner", {"limestone": 1, "silicon": 1}, ticks=6),
    Recipe("assembler", {"coal": 1, "silicon": 1}, ticks=8),
    Recipe("conveyor_belt", {"coal": 1, "iron_ore": 1}, ticks=4),
    Recipe("splitter", {"copper_ore": 1, "iron_ore": 1}, ticks=4),
    Recipe("crossing", {"tin_ore": 1, "iron_ore": 1}, ticks=4),
    Recipe("arm", {"tin_ore": 1, "copper_ore": 1}, ticks=4),
    Recipe("pallet", {"silicon": 1, "iron_ore": 1}, ticks=4),
    Recipe("hull", {"iron_ore": 2, "limestone": 2}, ticks=8),
    Recipe("engine_unit", {"copper_ore": 2, "limestone": 1}, ticks=8),
    Recipe("rocket", {"hull": 100, "engine_unit": 100}, ticks=5),
]

_SCIENCE_TIERS = [
    Recipe("wire", {"iron_ore": 1, "tin_ore": 1}, ticks=4),
    Recipe("frame", {"copper_ore": 1, "silicon": 1}, ticks=4),
    Recipe("motor", {"wire": 1, "frame": 1}, ticks=6),
    Recipe("tier1_science_pack", {"coal": 1, "limestone": 1}, ticks=4),
    Recipe("tier2_science_pack", {"tier1_science_pack": 1, "wire": 1}, ticks=6, count=4),
    Recipe("tier3_science_pack", {"tier2_science_pack": 1, "motor": 1}, ticks=8, count=16),
    Recipe("miner", {"limestone": 1, "silicon": 1}, ticks=6),
    Recipe("assembler", {"coal": 1, "silicon": 1}, ticks=8),
    Recipe("science_lab", {"iron_ore": 1, "copper_ore": 1}, ticks=8),
    Recipe("conveyor_belt", {"coal": 1, "iron_ore": 1}, ticks=4),
    Recipe("arm", {"tin_ore": 1, "copper_ore": 1}, ticks=4),
    Recipe("pallet", {"silicon": 1, "iron_ore": 1}, ticks=4),
]

_SKILLS = [
    Recipe("pallet", {"iron_ore": 5}, ticks=4),
    Recipe("miner", {"iron_ore": 5, "copper_ore": 5}, ticks=6),
]

# Rocket's book is the base book, with transport made in batches.
_BATCHES = {ItemType.CONVEYOR_BELT: 10, ItemType.SPLITTER: 4, ItemType.CROSSING: 4}
_ROCKET = [dataclasses.replace(r, count=_BATCHES.get(r.output, r.count)) for r in _BASE]

BOOKS = Registry(
    "recipe book",
    {
        "base": RecipeBook(_BASE),
        "easy_rocket": RecipeBook(_EASY_ROCKET),
        "rocket": RecipeBook(_ROCKET),
        "science_tiers": RecipeBook(_SCIENCE_TIERS),
        "skills": RecipeBook(_SKILLS),
    },
)
