import jax
import numpy as np
import pytest

from factoriax import LEVELS
from factoriax.common.compiling import quick_jit
from factoriax.engine import BlockType, Direction, EnvParams, ItemType, Machine, Recipe, from_arrays
from factoriax.errors import InputError
from factoriax.game.engine.constants import action_family
from factoriax.game.levels.potentials import total_work
from factoriax.levels.potentials import closeness, recipe_potential
from tests.layouts import drawn

BOOK = [
    Recipe("wire", {"copper_ore": 1}, count=2),
    Recipe("miner", {"wire": 2, "iron_ore": 1}),
]


def scene(held=(), machine=0, at=(0, 0), facing=Direction.DOWN, reached=False, **slots):
    """5x3, with iron at (4, 0), copper at (4, 2), and a machine and its slots at (2, 1)."""
    block, here = np.full((3, 5), BlockType.DIRT), np.arange(15).reshape(3, 5) == 7
    block[0, 4], block[2, 4] = BlockType.IRON, BlockType.COPPER
    arrays = {"block": block, "ore": 9 * (block > BlockType.DIRT), "machine": here * machine}
    for name in ("buffer", "in0", "in1", "out"):
        item, count = slots.get(name, ("empty", 0))
        arrays |= {f"{name}_item": here * ItemType[item.upper()], f"{name}_count": here * count}
    inventory = [[dict(held).get(item.name.lower(), 0) for item in ItemType]]
    player = {"player_position": [at], "player_direction": [facing], "inventory": inventory}
    return {name: np.array(v) for name, v in {**arrays, **player, "goal_reached": reached}.items()}


def values(function, *scenes):
    batch = jax.tree.map(lambda *arrays: np.stack(arrays), *scenes)
    return np.asarray(quick_jit(jax.vmap(lambda arrays: function(from_arrays(arrays))))(batch))


def test_closeness_rises_all_the_way_to_facing_a_target():
    walk = [((0, 1), Direction.LEFT), ((2, 0), Direction.UP), ((3, 0), Direction.UP)]
    scenes = [scene(at=at, facing=way) for at, way in [*walk, ((3, 0), Direction.RIGHT)]]
    near, none = values(
        lambda s: jax.numpy.stack([closeness(s, s.tiles.block == block) for block in (4, 9)]),
        *scenes,
    ).T
    assert (np.diff(near) > 0).all() and near[0] > 0 and near[-1] == 1
    assert not none.any()


def test_each_step_of_crafting_by_hand_raises_the_potential_and_surplus_does_not():
    potential, params = recipe_potential(placed={"miner": 1}), EnvParams.create(BOOK)
    beside_copper = {"at": (3, 2), "facing": Direction.RIGHT}
    *steps, surplus, reached = values(
        lambda state: potential(state, params),
        scene(),
        scene(**beside_copper),
        scene({"copper_ore": 1}),
        scene({}, Machine.PALLET, buffer=("wire", 5)),
        scene({"wire": 2}),
        scene({"wire": 2, "iron_ore": 1}),
        scene({"miner": 1}),
        scene(machine=Machine.MINER),
        scene({"miner": 9, "wire": 50, "coal": 3}, Machine.MINER),
        scene(machine=Machine.MINER, reached=True),
    )
    assert (np.diff(steps) > 0).all() and steps[0] > 0 and steps[-1] <= 0.5
    assert (surplus, reached) == (steps[-1], 0)


def test_without_crafting_by_hand_the_potential_follows_items_through_a_machine():
    potential = recipe_potential(held={"miner": 1})
    params = EnvParams.create(BOOK, blocked_actions=action_family("CRAFT_"))
    *steps, jammed = values(
        lambda state: potential(state, params),
        scene({"wire": 2, "iron_ore": 1}),
        scene({"wire": 2, "iron_ore": 1}, Machine.ASSEMBLER),
        scene({"wire": 1, "iron_ore": 1}, Machine.ASSEMBLER, in0=("wire", 1)),
        scene({"iron_ore": 1}, Machine.ASSEMBLER, in0=("wire", 2)),
        scene({}, Machine.ASSEMBLER, out=("miner", 0)),
        scene({"miner": 1}, Machine.ASSEMBLER),
        scene({"iron_ore": 1}, Machine.ASSEMBLER, in0=("wire", 1), in1=("wire", 1)),
    )
    assert (np.diff(steps) > 0).all()
    assert jammed < steps[1]


def test_work_counts_whole_batches_and_survives_a_cycle_of_recipes():
    assert total_work(EnvParams.create(BOOK), {ItemType.WIRE: 3}) == 2 * 2 + 2
    assert (
        total_work(EnvParams.create(BOOK), {ItemType.MINER: 1, ItemType.WIRE: 2})
        == 2 + 1 + 2 * 2 + 2
    )
    cycle = [Recipe("wire", {"frame": 2}), Recipe("frame", {"wire": 1, "coal": 1})]
    assert total_work(EnvParams.create(cycle), {ItemType.WIRE: 1}) == 2 + 2


def test_the_belt_line_counts_only_a_pallet_on_its_own_tile():
    level = LEVELS["belt_line"]
    arrays = dict(drawn(level))
    pallets = arrays["machine"] == Machine.PALLET
    arrays |= {"buffer_item": pallets * ItemType.IRON_ORE, "buffer_count": pallets * 20}
    moved = {n: np.roll(arrays[n], 1, axis=1) for n in ("machine", "buffer_item", "buffer_count")}
    goal = quick_jit(jax.vmap(lambda arrays: level.goal(from_arrays(arrays))))
    assert goal(arrays).all() and not goal(arrays | moved).any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "at least one"),
        ({"held": {"wier": 1}}, "Did you mean 'wire'"),
        ({"held": {"wire": 0}}, "from 1 to"),
        ({"placed": {"wire": 1}}, "Unknown machine"),
        ({"placed": {"none": 1}}, "cannot aim for NONE"),
    ],
)
def test_bad_wishes_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        recipe_potential(**arguments)
