"""A busy factory: an 8x8 block with every kind of machine at work, repeated over the map."""

from typing import Any

import numpy as np

from factoriax.engine import BlockType, Direction, ItemType, Machine
from measuring.serving import CHUNK

_BLOCK = 8
_L, _R, _U, _D = Direction
# By kind, each machine's (x, y, direction). Copper and coal cross, are smelted, and meet more coal
# in the assembler; iron is split between two pallets; an arm feeds the lab from a third.
_MACHINES = {
    Machine.MINER: [(1, 0, _R), (7, 0, _L), (0, 1, _R), (1, 5, _R)],
    Machine.CONVEYOR_BELT: [
        *[(1, 1, _R), (3, 1, _R), (6, 0, _D), (2, 0, _D)],
        *[(2, 2, _R), (3, 2, _R), (4, 2, _U), (2, 4, _U)],
    ],
    Machine.CROSSING: [(2, 1, _L)],
    Machine.FURNACE: [(4, 1, _D)],
    Machine.ASSEMBLER: [(6, 1, _D)],
    Machine.ARM: [(5, 1, _R), (6, 2, _D), (5, 6, _R)],
    Machine.SPLITTER: [(2, 5, _R)],
    Machine.PALLET: [(6, 3, _D), (2, 3, _D), (2, 6, _D), (4, 6, _D)],
    Machine.SCIENCE_LAB: [(6, 6, _D)],
    Machine.ROCKET: [(7, 7, _D)],
}
_ORES = {(1, 0): "COAL", (7, 0): "COAL", (0, 1): "COPPER", (1, 5): "IRON"}
BUSY_STEPS = 200  # after 256, the pallets are full and the packs used up
BUSY_CHUNKS = BUSY_STEPS // CHUNK


def factory_arrays(side: int) -> dict[str, np.ndarray]:
    """Named as in `to_arrays`. `side` is a multiple of 8."""
    names = ("block", "ore", "machine", "direction", "buffer_item", "buffer_count")
    planes = {name: np.zeros((_BLOCK, _BLOCK), np.int32) for name in names}
    planes["block"][:] = BlockType.DIRT
    for (x, y), ore in _ORES.items():
        planes["block"][y, x], planes["ore"][y, x] = BlockType[ore], 3000
    for kind, places in _MACHINES.items():
        for x, y, direction in places:
            planes["machine"][y, x], planes["direction"][y, x] = kind, direction
    planes["buffer_item"][6, 4], planes["buffer_count"][6, 4] = ItemType.TIER1_SCIENCE_PACK, 256
    tiled = {name: np.tile(plane, (side // _BLOCK,) * 2) for name, plane in planes.items()}
    return tiled | {"player_position": np.array([[0, 7]]), "player_direction": np.array([_D])}


def factory_lists(side: int) -> dict[str, Any]:
    """`factory_arrays`, as a worker takes them."""
    return {name: plane.tolist() for name, plane in factory_arrays(side).items()}
