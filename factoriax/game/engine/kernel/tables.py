"""The tables that the kernel reads. Their layouts stand here, and C's are written from them."""

import functools
from typing import Any

import numpy as np

from factoriax.game.engine.constants import NUM_ACTIONS, NUM_ITEMS, Direction, Machine
from factoriax.game.engine.recipes import RecipeBook
from factoriax.game.engine.slots import COUNT_BITS

LABEL_CODES = 16  # that a label has for a block, and for a machine
PIECE_CODES = LABEL_CODES * (1 + len(Direction))  # of a machine and its facing, which may be none
ITEM_CODES = 1 << (16 - COUNT_BITS)  # all that a slot can name, which is more than there are items
MAX_KINDS = 128  # of a view's bearings. The last stands for all that a legend leaves out.
UNLISTED = MAX_KINDS - 1
RAMP_ROWS = 9  # in which a count is made readable


def _struct(*fields: Any) -> np.dtype:
    return np.dtype(list(fields), align=True)


# The traced numbers of `EnvParams` that the rules read.
SETTINGS = _struct(
    ("max_machines", np.int32),
    ("keep_surplus", np.int32),
    ("one_slot_per_item", np.int32),
    ("player_mining_yield", np.int32),
    ("miner_mining_rate", np.int32),
)
RECIPE = _struct(
    ("low", np.uint16),  # the lesser input as a slot, which is empty if there is only one
    ("high", np.uint16),
    ("count", np.uint16),  # 0 for an item with no recipe
    ("ticks", np.uint16),
    ("machine", np.int32),
)
BOOK = _struct(
    ("of", RECIPE, ITEM_CODES),  # by product
    ("product", np.uint8, (2, ITEM_CODES, ITEM_CODES)),  # by whether a furnace makes it, and inputs
    ("open_actions", np.uint8, NUM_ACTIONS),
)
# How a decoder reads a view. `trainer/features/decoding.py` fills it.
LEGEND = _struct(
    # The bit that each block, machine and direction sets in a tile's first word, or 0.
    ("block_bits", np.uint32, LABEL_CODES),
    ("machine_bits", np.uint32, LABEL_CODES),
    ("direction_bits", np.uint32, 1 + len(Direction)),
    ("player_bit", np.uint32),
    ("machines", np.uint32),  # a bit for each kind that the decoder knows
    ("ore_steps", np.int32, 3),
    ("count_steps", np.int32, 3),
    ("ramp_starts", np.float32, RAMP_ROWS),
    ("ramp_slopes", np.float32, RAMP_ROWS),
    ("items", np.uint8, NUM_ITEMS),  # those that the decoder knows, in its order
    ("item_codes", np.uint8, ITEM_CODES),
    ("item_bits", np.uint8),  # that a code takes
    # The place of each kind of tile among the bearings, or UNLISTED.
    ("by_block", np.uint8, (2, LABEL_CODES)),  # open, and under a machine
    ("by_machine", np.uint8, LABEL_CODES),
    ("by_first_input", np.uint8, ITEM_CODES),
    *((name, np.uint8) for name in ("room", "stocked", "fed", "starved", "loose_end")),
)
STRUCTS = {"Settings": SETTINGS, "Recipe": RECIPE, "Book": BOOK, "Legend": LEGEND}


def as_words(table: np.ndarray) -> np.ndarray:
    """Return one table as an array that JAX can pass."""
    return table.reshape(1).view(np.int32)


@functools.cache
def book_table(recipes: RecipeBook, open_actions: tuple[bool, ...] | bool = True) -> np.ndarray:
    """Return the `BOOK` of these recipes and of the actions that are not blocked, as words."""
    book = np.zeros((), BOOK)
    for recipe in recipes:
        slots = [item << COUNT_BITS | count for item, count in recipe.inputs]
        low, high = sorted([0, *slots])[-2:]
        book["of"][recipe.output] = low, high, recipe.count, recipe.ticks, recipe.machine
        is_furnace = int(recipe.machine == Machine.FURNACE)
        book["product"][is_furnace, low >> COUNT_BITS, high >> COUNT_BITS] = recipe.output
    book["open_actions"] = open_actions
    return as_words(book)
