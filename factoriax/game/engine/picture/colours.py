"""The colours of every picture. Things that matter differ in lightness, not only in hue."""

from factoriax.game.engine.constants import MACHINE_ITEM_OFFSET, BlockType, ItemType, Machine

Colour = tuple[int, int, int]

INK = (36, 38, 48)
WHITE = (255, 255, 255)
SLATE = (74, 80, 96)
STEEL = (176, 184, 198)
YELLOW = (250, 204, 52)
FLAME = (255, 146, 38)
PLAYER = (226, 46, 92)

GROUND: dict[BlockType, Colour] = {
    BlockType.INVALID: (0, 0, 0),
    BlockType.OUT_OF_BOUNDS: (16, 17, 22),
    BlockType.DIRT: (233, 221, 195),
    BlockType.WATER: (84, 160, 214),
    BlockType.IRON: (176, 186, 202),
    BlockType.COPPER: (236, 186, 138),
    BlockType.COAL: (132, 126, 122),
    BlockType.TIN: (104, 164, 156),
    BlockType.SILICON: (206, 186, 226),
    BlockType.LIMESTONE: (190, 172, 118),
}

MACHINE: dict[Machine, Colour] = {
    Machine.MINER: YELLOW,
    Machine.PALLET: (186, 128, 70),
    Machine.CONVEYOR_BELT: SLATE,
    Machine.ASSEMBLER: (38, 112, 196),
    Machine.ARM: (244, 124, 32),
    Machine.ROCKET: (244, 246, 250),
    Machine.FURNACE: (160, 58, 44),
    Machine.SCIENCE_LAB: (142, 88, 190),
    Machine.SPLITTER: (0, 128, 112),
    Machine.CROSSING: (52, 58, 112),
}

ITEM: dict[ItemType, Colour] = {
    ItemType.COAL: (44, 44, 52),
    ItemType.IRON_ORE: (92, 120, 166),
    ItemType.COPPER_ORE: (212, 102, 34),
    ItemType.TIN_ORE: (196, 238, 228),
    ItemType.SILICON: (124, 70, 190),
    ItemType.LIMESTONE: (253, 248, 226),
    ItemType.IRON_PLATE: (132, 158, 200),
    ItemType.COPPER_PLATE: (236, 140, 76),
    ItemType.TIN_PLATE: (170, 222, 212),
    ItemType.WAFER: (176, 140, 226),
    ItemType.FRAME: (150, 160, 178),
    ItemType.CIRCUIT: (40, 150, 90),
    ItemType.WIRE: (240, 160, 60),
    ItemType.MOTOR: (70, 140, 210),
    ItemType.SENSOR: (110, 206, 236),
    ItemType.TIER1_SCIENCE_PACK: (222, 60, 60),
    ItemType.TIER2_SCIENCE_PACK: (140, 220, 110),
    ItemType.REFRACTORY: (200, 98, 74),
    ItemType.HULL: (214, 220, 232),
    ItemType.ENGINE_UNIT: (122, 128, 144),
    ItemType.AVIONICS: (34, 84, 140),
    ItemType.ROCKET_CORE: (255, 222, 110),
    ItemType.TIER3_SCIENCE_PACK: (60, 120, 240),
    **{ItemType(kind + MACHINE_ITEM_OFFSET): colour for kind, colour in MACHINE.items()},
}


def mix(colour: Colour, other: Colour, share: float) -> Colour:
    """The colour with this share of the other one stirred in."""
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(colour, other, strict=True))
    return red, green, blue
