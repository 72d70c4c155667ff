"""A decoder's settings, as the tables from which the kernel decodes a view."""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.common.compiling import quick_jit
from factoriax.game.engine.constants import STACK_LIMIT, Direction
from factoriax.game.engine.kernel.calls import call
from factoriax.game.engine.kernel.entries import planes_of
from factoriax.game.engine.kernel.signatures import Statics, scalars_in
from factoriax.game.engine.kernel.tables import LEGEND, UNLISTED, as_words, book_table
from factoriax.game.engine.observations import IntegerView
from factoriax.trainer.features import counts
from factoriax.trainer.features.bearings import STATES

if TYPE_CHECKING:
    from factoriax.trainer.features.decoding import Decoder


@functools.cache
def _legend(decoder: "Decoder") -> np.ndarray:
    vocabulary, legend = decoder.vocabulary, np.zeros((), LEGEND)
    bits = iter(1 << np.arange(32))
    for name, codes in (
        ("block_bits", vocabulary.blocks),
        ("machine_bits", vocabulary.machines),
        ("direction_bits", Direction if vocabulary.machines else ()),
    ):
        for code in codes:
            legend[name][code] = next(bits)
    legend["player_bit"] = next(bits) * decoder.marks_player
    legend["machines"] = sum(1 << kind for kind in vocabulary.machines)
    legend["ore_steps"], legend["count_steps"] = counts.ORE_STEPS, counts.COUNT_STEPS
    legend["ramp_starts"], legend["ramp_slopes"] = counts.RAMP_STARTS, counts.RAMP_SLOPES
    legend["items"][: len(vocabulary.items)] = vocabulary.items
    legend["item_codes"][list(vocabulary.items)] = 1 + np.arange(len(vocabulary.items))
    legend["item_bits"] = decoder.item_bits

    for name in ("by_block", "by_machine", "by_first_input", "room", *STATES):
        legend[name] = UNLISTED
    places = {"open": legend["by_block"][0], "covered": legend["by_block"][1]}
    places |= {"machine": legend["by_machine"], "first_input": legend["by_first_input"]}
    for place, (name, code) in enumerate(decoder.kinds):
        if name in places:
            places[name][code] = place
        else:
            legend[name] = place
    return as_words(legend)


@functools.cache
def _logarithms(most: int) -> np.ndarray:
    """XLA's own, to the last bit, of each count up to this one."""
    # A thread of its own is outside whatever is being traced.
    with ThreadPoolExecutor(1) as pool:
        numbers = np.arange(most + 1, dtype=np.float32)
        return np.asarray(pool.submit(quick_jit(counts.magnitude), numbers).result())


def decoded_by_kernel(view: IntegerView, decoder: "Decoder") -> dict[str, Array]:
    """Return the `scalars`, the `offsets`, and each tile's two words, `surface` and `inside`."""
    vocabulary, tiles, kinds = decoder.vocabulary, view.tiles, len(decoder.kinds)
    x_ray = decoder.profile == "x_ray"
    statics = Statics(
        tiles.height,
        tiles.width,
        x_ray=x_ray,
        centred=view.radius is not None,
        radius=view.radius or 0,
        grid_height=decoder.grid[0],
        grid_width=decoder.grid[1],
        cropped=decoder.reach is not None,
        items=len(vocabulary.items),
        digits=counts.DIGITS * decoder.digits,
        extras=len(view.extras),
        front_bits=len(vocabulary.blocks) + len(vocabulary.machines) + 4 * decoder.shows_direction,
        kinds=kinds,
        ways=not decoder.attended,
        products=decoder.names_products,
        most=max(int(STACK_LIMIT.max()), tiles.height * tiles.width),
    )
    arrays = planes_of(tiles) | {
        "position": view.position,
        "facing": view.facing,
        "held": view.held,
    }
    others = {
        "timestep": view.timestep,
        # XLA divides by a constant in the same way, so the fractions agree to the last bit.
        "reciprocals": 1 / jnp.array([tiles.width, tiles.height, view.time_limit], jnp.float32),
        "extras": view.extras if statics.extras else np.zeros(1),
        "book": book_table(view.recipes),
        "legend": _legend(decoder),
        "logarithms": _logarithms(statics.most),
    }
    grid = (statics.grid_height * statics.grid_width,)
    shapes = {
        "surface": grid,
        "inside": grid if x_ray else (),
        "offsets": (2, kinds) if kinds else (),
    }
    return call("decode", statics, {**arrays, **others}, scalars=(scalars_in(statics),), **shapes)
