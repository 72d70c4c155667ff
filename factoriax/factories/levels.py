"""The benchmark's levels."""

import dataclasses

from factoriax.engine.constants import ORES, ItemType
from factoriax.registry import Registry

_PLATES = (ItemType.IRON_PLATE, ItemType.COPPER_PLATE, ItemType.TIN_PLATE)


@dataclasses.dataclass(frozen=True)
class FactoryLevel:
    name: str
    summary: str
    side: int  # of the largest map
    steps: int  # the time limit of a blueprint
    training_tasks: int
    items: tuple[ItemType, ...] = ()
    patch: tuple[int, int] = (2, 4)  # the fewest and the most tiles of a patch of ore
    patches: int = 1  # of each ore that is needed
    most_machines: int = 255  # in a task's own solution
    most_miners: int = 255  # in its kit
    lines: int = 1  # that its own solution runs into the sink
    capped: bool = True  # whether the score ends at 1
    damages: tuple["FactoryLevel", ...] = ()  # the levels whose factories it breaks


HAUL = FactoryLevel("factory_haul", "Carry one ore round water to the sink.", 8, 32, 4096, ORES)
SMELT = FactoryLevel(
    "factory_smelt",
    "Deliver a plate or a wafer.",
    side=10,
    steps=48,
    training_tasks=4096,
    items=(*_PLATES, ItemType.WAFER),
    most_machines=26,
)
ASSEMBLE = FactoryLevel(
    "factory_assemble",
    "Deliver an item that is made of two smelted ones.",
    side=14,
    steps=96,
    training_tasks=2048,
    items=(ItemType.FRAME, ItemType.CIRCUIT, ItemType.WIRE),
    patch=(3, 5),
    most_machines=60,
)
DEEP = FactoryLevel(
    "factory_deep",
    "Deliver a motor or a sensor, with fewer miners than its furnaces have inputs.",
    side=20,
    steps=192,
    training_tasks=128,
    items=(ItemType.MOTOR, ItemType.SENSOR),
    patch=(3, 5),
    patches=2,
    most_machines=130,
    most_miners=7,
)
REPAIR = FactoryLevel(
    "factory_repair",
    "Mend a factory in which 1 to 4 machines are missing or turned.",
    side=20,
    steps=32,
    training_tasks=2048,
    damages=(HAUL, SMELT, ASSEMBLE, DEEP),
)
SCALE = FactoryLevel(
    "factory_scale",
    "Deliver as many plates as a large kit and the map allow.",
    side=14,
    steps=192,
    training_tasks=256,
    items=_PLATES,
    patch=(6, 9),
    patches=2,
    most_machines=70,
    lines=3,
    capped=False,
)

FACTORY_LEVELS = Registry(
    "factory level", {level.name: level for level in (HAUL, SMELT, ASSEMBLE, DEEP, REPAIR, SCALE)}
)
# Every level is shown on one canvas, so that one policy can play them all.
CANVAS = max(level.side for level in FACTORY_LEVELS.values())
