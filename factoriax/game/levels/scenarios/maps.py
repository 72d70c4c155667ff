"""The maps of the published scenarios."""

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.game.engine.constants import MINEABLE_BLOCKS, BlockType, Direction, ItemType, Machine
from factoriax.game.engine.state import EnvState
from factoriax.game.levels.layouts import Layout, starts_with


@starts_with(ItemType.IRON_ORE)
def scattered_iron(key: Array) -> EnvState:
    """8x8, with ten iron tiles of 3 anywhere but the start."""
    layout = Layout(key, 8, 8, draws=0)
    chances = jnp.where(layout.area(4, 4), -1, jax.random.uniform(key, (8, 8), jnp.float32)).ravel()
    chosen = jnp.zeros(64, bool).at[jax.lax.top_k(chances, 10)[1]].set(True)
    layout.put(chosen.reshape(8, 8), block=BlockType.IRON, ore=3)
    return layout.state((4, 4))


def _six_patches(key: Array) -> Layout:
    layout = Layout(key, 16, 16, draws=0)

    def draw_patch(free: Array, key: Array) -> tuple[Array, Array]:
        patch = Layout(key, 16, 16, draws=1).spot(2, within=free)
        return free & ~patch, patch

    within = layout.area(1, 1, 14) & jnp.logical_not(layout.area(6, 6, 4))
    _, patches = jax.lax.scan(draw_patch, within, jax.random.split(key, len(MINEABLE_BLOCKS)))
    for block, patch in zip(MINEABLE_BLOCKS, patches, strict=True):
        layout.put(patch, block=block, ore=3000)
    return layout


def six_patches(key: Array) -> EnvState:
    """16x16, with a 2x2 patch of each ore, off the outermost ring and clear of the middle."""
    return _six_patches(key).state((8, 8))


def six_patches_with_lab(key: Array) -> EnvState:
    layout = _six_patches(key)
    layout.put(layout.area(8, 9), machine=Machine.SCIENCE_LAB, direction=Direction.DOWN)
    return layout.state((8, 8))


def rocket_site(key: Array) -> EnvState:
    """A fixed 32x32: a seam of coal, five patches, a furnace and an assembler."""
    layout = Layout(key, 32, 32)
    layout.put(layout.x == 0, block=BlockType.COAL, ore=28_000)
    patches = [block for block in MINEABLE_BLOCKS if block != BlockType.COAL]
    for index, block in enumerate(patches):
        layout.put(layout.area(3, 9 + 3 * index, 2), block=block, ore=6300)
    layout.put(layout.area(15, 16), machine=Machine.FURNACE, direction=Direction.DOWN)
    layout.put(layout.area(17, 16), machine=Machine.ASSEMBLER, direction=Direction.DOWN)
    return layout.state((16, 16))
