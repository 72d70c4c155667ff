import jax
import numpy as np
import pytest

from factoriax.common.compiling import quick_jit
from factoriax.engine import Action, BlockType, ItemType, Machine, from_arrays, to_arrays
from tests import traces
from tests.engine.worlds import after, crowded, empty, put

WORLD = put(
    crowded(np.random.default_rng(0)), 1, 2, machine=Machine.FURNACE, in1=(1, 2), out=(7, 4)
)


def read(world, *names):
    views = quick_jit(lambda w: {name: getattr(from_arrays(w), name) for name in names})(world)
    return jax.device_get(views)


def test_arrays_round_trip_and_missing_ones_are_zero():
    given = {name: value for name, value in WORLD.items() if name != "countdown"}
    arrays = quick_jit(lambda w: to_arrays(from_arrays(w)))(given | {"unknown": 1})
    traces.assert_same_arrays(arrays, given | {"countdown": 0, "achievements": False})


@pytest.mark.parametrize(
    ("arrays", "message"), [({}, "at least one plane"), (WORLD | {"ore": np.zeros(3)}, "ore has")]
)
def test_wrong_shapes_are_refused(arrays, message):
    with pytest.raises(ValueError, match=message):
        jax.eval_shape(from_arrays, arrays)


def test_plain_views():
    names = {
        "map": "block",
        "block_resources": "ore",
        "machine_types": "machine",
        "player_positions": "player_position",
        "player_directions": "player_direction",
        "player_inventory": "inventory",
        "science_consumed_step": "science",
    }
    traces.assert_same_arrays(read(WORLD, *names), {k: WORLD[v] for k, v in names.items()})


def test_each_machine_has_one_row_in_the_ent_views():
    columns = {
        "ent_type": WORLD["machine"],
        "ent_direction": WORLD["direction"],
        "ent_buf_type": WORLD["buffer_item"],
        "ent_buf_count": WORLD["buffer_count"],
        "ent_asm_in_type": np.stack([WORLD["in0_item"], WORLD["in1_item"]], -1),
        "ent_asm_in_count": np.stack([WORLD["in0_count"], WORLD["in1_count"]], -1),
        "ent_asm_out_type": WORLD["out_item"],
        "ent_asm_out_count": WORLD["out_count"],
    }
    views = read(WORLD, "ent_x", "ent_y", *columns)
    used = views["ent_type"] > 0
    x, y = views["ent_x"][used], views["ent_y"][used]
    assert sorted(zip(y, x, strict=True)) == list(zip(*np.nonzero(WORLD["machine"]), strict=True))
    assert set(views["ent_x"][~used]) == set(views["ent_y"][~used]) == {-1}
    for name, plane in columns.items():
        assert plane.any()
        np.testing.assert_array_equal(views[name][used], plane[y, x], err_msg=name)


def test_only_the_selected_player_acts():
    world = put(put(empty(), 1, 0, block=BlockType.IRON, ore=5), 4, 2, block=BlockType.COAL, ore=5)
    world["selected_player"][...] = 1
    inventory = after(world, Action.MINE)["inventory"]
    assert np.argwhere(inventory).tolist() == [[1, ItemType.COAL]]


def test_players_do_not_block_each_other():
    world = empty()
    world["player_position"][1] = 1, 0
    assert after(world, Action.RIGHT)["player_position"].tolist() == [[1, 0], [1, 0]]
