"""The benchmark's levels."""

import dataclasses
from typing import Any

import numpy as np

from factoriax.common.registry import Registry
from factoriax.game.engine.constants import ORES, ItemType

_PLATES = (ItemType.IRON_PLATE, ItemType.COPPER_PLATE, ItemType.TIN_PLATE)
_ASSEMBLED = (ItemType.FRAME, ItemType.CIRCUIT, ItemType.WIRE)

SUCCESS = 0.9  # of par
CANVAS = 20  # the side on which every map that fits is shown, so that one policy can play them all


@dataclasses.dataclass(frozen=True)
class FactoryLevel:
    """One level of the benchmark: how its tasks are drawn, and how they are scored.

    Attributes:
        name: Its key in `FACTORY_LEVELS`.
        summary: Its goal, in one sentence.
        side: The side of its largest map.
        steps: The most actions for one blueprint.
        training_tasks: How many tasks a run generates, unless it is told otherwise.
        items: Those that a task may ask for.
        patch: The fewest and the most tiles of a patch of ore.
        patches: How many patches there are of each ore that is needed.
        most_machines: The most machines in a task's own solution.
        most_miners: The most miners in a task's kit.
        lines: How many lines a task's own solution runs into the sink.
        capped: Whether the score ends at 1.
        damages: The levels whose factories it breaks, to be mended.
        parts: The levels whose tasks it takes in turn.
        kit: The count of each of `KINDS`, where the kit does not follow from a solution.
        is_open: Whether it keeps every map that is drawn, and its par is an upper bound.
    """

    name: str
    summary: str
    side: int
    steps: int
    training_tasks: int
    items: tuple[ItemType, ...] = ()
    patch: tuple[int, int] = (2, 4)
    patches: int = 1
    most_machines: int = 255
    most_miners: int = 255
    lines: int = 1
    capped: bool = True
    damages: tuple["FactoryLevel", ...] = ()
    parts: tuple["FactoryLevel", ...] = ()
    kit: tuple[int, ...] = ()
    is_open: bool = False

    @property
    def test_set(self) -> str:
        return "factories-v2" if self.is_open else "factories-v1"

    @property
    def canvas(self) -> int:
        return max(self.side, CANVAS)

    def score(self, rate: Any, par: Any) -> Any:
        score = rate / par
        return score - self.capped * (score - 1).clip(min=0)

    def succeeds(self, score: Any) -> Any:
        """Nothing comes near an upper bound, so there it is enough to deliver."""
        return score > 0 if self.is_open else score >= SUCCESS - 1e-6  # nine of ten, in float32

    def apart(self, items: np.ndarray, scores: np.ndarray) -> dict[str, dict[str, float]]:
        """The mean score of each item as `by_item`, where the level reports them apart."""
        drawn = [part.items[0] for part in self.parts if part.items[0] in items]
        means = {item.name.lower(): float(scores[items == item].mean()) for item in drawn}
        return {"by_item": means} if means else {}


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
    items=_ASSEMBLED,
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
    kit=(24, 120, 20, 6, 8, 12, 0),
)
RATE = FactoryLevel(
    "factory_rate",
    "Deliver as many of an assembled item as a large kit and a cramped map allow.",
    side=16,
    steps=192,
    training_tasks=1024,
    items=_ASSEMBLED,
    patch=(4, 7),
    patches=2,
    capped=False,
    kit=(24, 128, 32, 16, 16, 12, 10),
    is_open=True,
)
_ROCKET = FactoryLevel(
    "factory_rocket",
    "Deliver as many rockets, or parts of one, as the kit and the map allow.",
    side=48,
    steps=1024,
    training_tasks=160,
    patch=(5, 9),
    most_machines=1024,
    capped=False,
    is_open=True,
)
_KIT_PER_200_TILES = (8, 80, 10, 6, 8, 5, 4)
_SIDES = {
    ItemType.HULL: 22,
    ItemType.ENGINE_UNIT: 26,
    ItemType.AVIONICS: 28,
    ItemType.ROCKET_CORE: 36,
    ItemType.ROCKET: 48,
}
ROCKET = dataclasses.replace(
    _ROCKET,
    parts=tuple(
        dataclasses.replace(
            _ROCKET,
            side=side,
            items=(item,),
            patches=side // 11,
            lines=int(side < 30),  # the router hardly ever lays the larger two
            kit=tuple(count * side**2 // 200 for count in _KIT_PER_200_TILES),
        )
        for item, side in _SIDES.items()
    ),
)

FACTORY_LEVELS = Registry(
    "factory level",
    {level.name: level for level in (HAUL, SMELT, ASSEMBLE, DEEP, REPAIR, SCALE, RATE, ROCKET)},
)
"""The benchmark's levels by name. An unknown name raises an error that lists them."""
