"""Skill levels: one small task each, on a new layout every episode."""

from jax import Array

from factoriax.engine.constants import BlockType, Direction, ItemType, Machine
from factoriax.engine.params import EnvParams
from factoriax.engine.queries import items_in
from factoriax.engine.state import EnvState
from factoriax.levels.goals import mining, reaching
from factoriax.levels.layouts import Layout
from factoriax.levels.level import Level


def _patch_and_pallet(key: Array) -> EnvState:
    layout = Layout(key, 7, 7)
    layout.put(layout.spot(3), block=BlockType.IRON, ore=100)
    layout.put(layout.spot(), machine=Machine.PALLET, direction=Direction.DOWN)
    return layout.state(layout.choose(layout.free))


def _in_pallets(state: EnvState) -> Array:
    return items_in(state, Machine.PALLET)


FILL_PALLET = Level(
    name="fill_pallet",
    summary="Mine iron ore and put 64 items in pallets.",
    generate=_patch_and_pallet,
    params=EnvParams.create("skills", max_timesteps=300, max_machines=49, keep_surplus=True),
    goal=lambda state: _in_pallets(state) >= 64,
    score=_in_pallets,
    achievements=(
        mining("mine_ore", ItemType.IRON_ORE),
        reaching("first_deposit", _in_pallets, 1, "Face the pallet and deposit an item."),
        reaching("quarter_full", _in_pallets, 16, "Have 16 items in pallets."),
        reaching("half_full", _in_pallets, 32, "Have 32 items in pallets."),
        reaching("pallet_filled", _in_pallets, 64, "Have 64 items in pallets."),
    ),
    dense="dense_fill_pallet",
    sparse="pallet_filling",
    radius=6,
)

SKILLS = (FILL_PALLET,)
