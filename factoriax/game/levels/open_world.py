"""An open map of any size, with lakes and all six ores drawn from smooth noise."""

import functools
from collections.abc import Mapping
from numbers import Real

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from factoriax.common.checks import whole_number
from factoriax.errors import InputError, UnknownNameError
from factoriax.game.engine.constants import MAX_MAP_SIDE, MINEABLE_BLOCKS, BlockType, Machine
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState
from factoriax.game.levels.layouts import Layout
from factoriax.game.levels.level import Level
from factoriax.game.levels.potentials import recipe_potential
from factoriax.game.levels.scenarios import achievement_score, milestones, rocket_placed

DEFAULT_SHARES = {"water": 0.1, **{block.name.lower(): 0.03 for block in MINEABLE_BLOCKS}}
_MIN_SIDE = 4  # the start's row and column must have a tile for each ore
_GRAIN = 5  # tiles between independent values of the noise


def open_world(
    width: int = 32, height: int = 32, shares: Mapping[str, float] | None = None
) -> Level:
    """Make the level `open_world` at any size: launch a rocket from a map of lakes and six ores.

    Args:
        width: The number of columns, from 4 to 256.
        height: The number of rows, from 4 to 256.
        shares: The share of the tiles that a block covers, by its name. It replaces some of the
            defaults, which are 0.1 for "water" and 0.03 for each ore, such as "iron".

    Returns:
        The level. Each episode draws a new map, in which the player can reach every kind of ore.

    Raises:
        InputError: If a side is out of range, a block is unknown, an ore's share is 0, or the
            shares leave no room to start.
    """
    whole_number(width, "The width of open_world", _MIN_SIDE, MAX_MAP_SIDE)
    whole_number(height, "The height of open_world", _MIN_SIDE, MAX_MAP_SIDE)
    counts = _tile_counts(width, height, {**DEFAULT_SHARES, **(shares or {})})
    return Level(
        name="open_world",
        summary="Launch a rocket from a wide map of lakes and ore, with the base recipes.",
        generate=functools.partial(_generate, width=width, height=height, counts=counts),
        params=EnvParams.create("base", 8000, max_machines=width * height, keep_surplus=True),
        goal=rocket_placed,
        score=functools.partial(achievement_score, milestones.ROCKET),
        achievements=milestones.ROCKET,
        task="achievements",
        potential=recipe_potential(placed={Machine.ROCKET: 1}),
        objective="score",
    )


def _tile_counts(width: int, height: int, shares: Mapping[str, float]) -> dict[BlockType, int]:
    counts: dict[BlockType, int] = {}
    for name, share in shares.items():
        if name not in DEFAULT_SHARES:
            raise UnknownNameError.among("share", name, DEFAULT_SHARES)
        if isinstance(share, bool) or not isinstance(share, Real) or not 0 <= share <= 1:
            raise InputError(f"The share of {name} must be from 0 to 1, not {share!r}.")
        if share == 0 and name != "water":
            raise InputError(f"The share of {name} must be above 0: open_world has every ore.")
        counts[BlockType[name.upper()]] = max(round(share * width * height), int(share > 0))
    if counts[BlockType.WATER] > (width - 1) * (height - 1):
        raise InputError("The share of water leaves no room for the start's dry row and column.")
    if sum(counts.values()) >= width * height:
        raise InputError(f"The shares leave no tile to start on in a {width}x{height} map.")
    return counts


def _generate(key: Array, width: int, height: int, counts: Mapping[BlockType, int]) -> EnvState:
    """The start's row and column stay dry and touch every ore, so no lake cuts one off."""
    layout_key, noise_key = jax.random.split(key)
    layout, start = Layout(layout_key, width, height), (width // 2, height // 2)
    with jax.enable_x64(False):  # or 64-bit mode would draw other maps
        coarse = jax.random.uniform(noise_key, (7, height // _GRAIN + 2, width // _GRAIN + 2))
        lakes, *veins = jax.image.resize(coarse, (7, height, width), "cubic")

    from_road = np.minimum(abs(layout.x - start[0]), abs(layout.y - start[1]))
    layout.put(layout.area(*start))
    seeds = []
    for block in MINEABLE_BLOCKS:
        seeds.append(layout.choose(layout.free & (from_road == 0)))
        layout.put(layout.area(*seeds[-1]), block=block, ore=1000)

    dryness = (1 / (1 + from_road)).astype(np.float32)
    water = _highest(lakes - dryness, from_road > 0, counts[BlockType.WATER])
    layout.put(water, block=BlockType.WATER)
    for block, vein, (x, y) in zip(MINEABLE_BLOCKS, veins, seeds, strict=True):
        around_seed = jnp.exp(-((layout.x - x) ** 2 + (layout.y - y) ** 2) / _GRAIN)
        patch = _highest(vein + around_seed, layout.free, counts[block] - 1)
        layout.put(patch, block=block, ore=1000)
    return layout.state(start)


def _highest(field: Array, allowed: Array | np.ndarray, count: int) -> Array:
    """The `count` allowed tiles where the field is highest."""
    _, chosen = lax.top_k(jnp.where(allowed, field, -jnp.inf).ravel(), count)
    return jnp.zeros(field.size, bool).at[chosen].set(True).reshape(field.shape)


OPEN_WORLD = open_world()
