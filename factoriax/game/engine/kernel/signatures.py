"""What each of the kernel's entry points takes and gives. C's side is written from this."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from factoriax.game.engine.constants import MAX_MAP_SIDE, NUM_ITEMS
from factoriax.game.engine.kernel.tables import BOOK, LEGEND, RAMP_ROWS, SETTINGS, UNLISTED

MAX_BUFFERS = 64
MAX_TILES = 2**24
MAX_VIEW_SIDE = 2 * MAX_MAP_SIDE + 1
OWN_FRACTIONS = 3  # of a player's scalars: its position, and the clock

# A card's block has so many warps, and each has this much of the block's shared memory at most.
WARP_LANES, WARPS_PER_BLOCK, QUICK_BYTES = 32, 4, 8192

# The bytes of working memory that an episode may need: for each tile of its map with a border, and
# some more. The C has a static assertion for each.
ROOM_FOR_A_MACHINE, ROOM_FOR_A_TILE, ROOM_FOR_A_NODE = 164, 14, 88
ROOM_FOR_A_WAVE, ROOM_FOR_NEARNESS, ROOM_FOR_A_SPOT = 9, 4, 26
SPARE_ROOM = 2048


class Statics(NamedTuple):
    """What a call knows as it compiles. None is negative."""

    height: int = 1
    width: int = 1
    offer_done: int = 0
    # A score's ticks
    warm_up: int = 0
    window: int = 0
    # How long sets or distances spread
    rounds: int = 0
    steps: int = 0
    # A view
    x_ray: int = 0
    centred: int = 0
    radius: int = 0
    # What is decoded of it: the tiles, which if `cropped` are a square round the player,
    grid_height: int = 1
    grid_width: int = 1
    cropped: int = 0
    # and the scalars.
    items: int = 0
    digits: int = 0
    extras: int = 0  # numbers that are passed on as they are, such as a mission
    front_bits: int = 0  # of the first word of the tile in front
    kinds: int = 0  # that have bearings
    ways: int = 0  # whether the way to each kind is among the scalars
    products: int = 0  # whether the products of the crafters are
    most: int = 0  # the highest count in the table of logarithms
    # `calls.py` sets the rest.
    entry: int = 0
    in_place: int = 0  # how many of the first arguments are also the first results
    episodes: int = 0
    workers: int = 0  # warps, or one thread of a CPU. A caller may set the most.


# The most that the C takes of those which it uses as lengths.
LIMITS = {
    "radius": MAX_MAP_SIDE,
    "grid_height": MAX_VIEW_SIDE,
    "grid_width": MAX_VIEW_SIDE,
    "items": NUM_ITEMS,
    "digits": 31,
    "extras": 2**16,
    "front_bits": 32,
    "kinds": UNLISTED,
    **dict.fromkeys(("x_ray", "ways", "products"), 1),
}
# How many scalars are decoded. It is written in what C and Python share, and both evaluate it.
_SCALARS = (
    f"{OWN_FRACTIONS} + 4 + items * (1 + {RAMP_ROWS} + digits) + extras"  # of the player
    f" + x_ray * 4 * (items + {RAMP_ROWS}) + front_bits"  # of the tile in front
    " + (kinds > 0) * (kinds * (4 + 12 * ways) + products * items)"  # the bearings
)


def scalars_in(statics: Statics) -> int:
    """Return how many scalars `decode` makes, which is the length that the kernel checks."""
    return int(eval(_SCALARS, {"__builtins__": {}}, statics._asdict()))


class Row(NamedTuple):
    """One episode's part of an array. Its length is a C expression of the statics and `tiles`."""

    dtype: np.dtype
    length: str = "1"


Rows = Mapping[str, Row]
_NONE: Rows = MappingProxyType({})


class Entry(NamedTuple):
    """An entry point's arrays by name, and the bytes of working memory that it needs for a tile."""

    updated: Rows = _NONE
    made: Rows = _NONE
    read: Rows = _NONE
    room: int = 0

    def bytes_needed(self, statics: Statics) -> int:
        """Return the most working memory that one episode takes."""
        bordered = (statics.height + 2) * (statics.width + 2)
        return self.room and SPARE_ROOM + -(-self.room * bordered // 8) * 8


def _rows(dtype: type | np.dtype, length: str, *names: str) -> dict[str, Row]:
    return dict.fromkeys(names, Row(np.dtype(dtype), length))


PLANES = ("label", "ore", "countdown", "buffer", "in0", "in1", "out")
_TILES = _rows(np.uint16, "tiles", *PLANES)
_PLAYER = _rows(np.int32, "2", "position") | _rows(np.int32, "1", "facing")
_HELD = _rows(np.int32, "NUM_ITEMS", "held")
_HANDS = _TILES | _PLAYER | _HELD | _rows(np.int32, "NUM_MACHINES", "machine_counts")
_MINED = _rows(np.int32, "NUM_ITEMS", "items_mined")
_TOTALS = (
    _MINED
    | _rows(np.int32, "1", "dug_by_miners")
    | _rows(np.int32, "NUM_PACKS", "science_consumed")
)
_EVENTS = _rows(np.int32, "1", "last_action", "placed", "picked_up")
_EVENTS |= _rows(np.bool_, "1", "move_blocked")
_OUTPUT = _rows(np.int32, "NUM_PACKS", "science_consumed_step")
_OUTPUT |= _rows(np.int32, "NUM_ITEMS", "produced")
_BOOK = _rows(BOOK, "1", "book")
_RULES = _BOOK | _rows(SETTINGS, "1", "settings")
_ACTION, _ITEM = _rows(np.int32, "1", "action"), _rows(np.int32, "1", "item")

ENTRIES = {
    "act": Entry(_HANDS | _MINED, _EVENTS, _ACTION | _RULES),
    "run_machines": Entry(_TILES | _TOTALS, _OUTPUT, _RULES, ROOM_FOR_A_MACHINE),
    "tick": Entry(_HANDS | _TOTALS, _EVENTS | _OUTPUT, _ACTION | _RULES, ROOM_FOR_A_MACHINE),
    "action_mask": Entry(made=_rows(np.bool_, "NUM_ACTIONS", "mask"), read=_HANDS | _RULES),
    "decode": Entry(
        # No array may be empty, so one that is not wanted has a length of 1, and holds 0.
        made=_rows(np.float32, _SCALARS, "scalars")
        | _rows(np.uint32, "grid_height * grid_width", "surface")
        | _rows(np.uint32, "x_ray ? grid_height * grid_width : 1", "inside")
        | _rows(np.int16, "kinds ? 2 * kinds : 1", "offsets"),
        read=_TILES
        | _PLAYER
        | _HELD
        | _rows(np.int32, "1", "timestep")
        | _rows(np.float32, "OWN_FRACTIONS", "reciprocals")  # of the map's sides and the time limit
        | _rows(np.float32, "extras ? extras : 1", "extras")
        | _BOOK
        | _rows(LEGEND, "1", "legend")
        | _rows(np.float32, "most + 1", "logarithms"),
        room=ROOM_FOR_A_SPOT,
    ),
    "approach": Entry(
        made=_ACTION,
        read=_rows(np.uint16, "tiles", "label") | _PLAYER | _rows(np.uint8, "tiles", "targets"),
        room=ROOM_FOR_A_WAVE,
    ),
    "delivered": Entry(
        made=_rows(np.int32, "1", "count"),
        read=_rows(np.uint8, "1", "due")
        | _rows(np.uint8, "tiles", "ground", "pieces")
        | _ITEM
        | _rows(np.int32, "2", "sink")
        | _RULES,
        room=ROOM_FOR_A_TILE + ROOM_FOR_A_MACHINE,
    ),
    "links": Entry(
        made=_rows(np.uint16, "tiles", "gives", "feeders"), read=_rows(np.uint16, "tiles", "pieces")
    ),
    "flow": Entry(
        made=_rows(np.uint32, "2 * tiles", "carries", "lacks"),
        read=_rows(np.uint32, "tiles", "ore")
        | _rows(np.uint16, "tiles", "kinds", "feeders")
        | _ITEM
        | _BOOK,
        room=ROOM_FOR_A_NODE,
    ),
    "nearness": Entry(
        updated=_rows(np.uint8, "tiles", "near"),
        read=_rows(np.uint8, "2 * tiles", "costs"),
        room=ROOM_FOR_NEARNESS,
    ),
    "take_rows": Entry(),  # it takes any arrays, as `rows.h` says
}
