import json

import jax
import pytest

import factoriax
from factoriax.engine import BlockType, ItemType, Machine
from factoriax.errors import InputError
from factoriax.levels.files import load_level
from tests import traces
from tests.levels.test_files import start_of

SMELTER = json.loads((traces.FOLDER / "levels/smelter.json").read_text(encoding="utf-8"))


@pytest.fixture
def load(tmp_path):
    def loaded(text=None, **changes):
        path = tmp_path / "saved.JSON"
        path.write_bytes((text or json.dumps(SMELTER | changes)).encode())
        return load_level(path)

    return loaded


def top_row(*machines):
    """Changes that put these `(machine, contents)` along the top of the map, and no others."""
    kinds = [[0] * 5 for _ in range(3)]
    counts = [[[0] * 34 for _ in range(5)] for _ in range(3)]
    for x, (machine, contents) in enumerate(machines):
        kinds[0][x] = machine
        for name, count in contents.items():
            counts[0][x][ItemType[name.upper()]] = count
    return {"machine_types": kinds, "machine_inventory": counts}


@pytest.mark.parametrize("name", ["bare", "smelter"])
def test_start_states_are_the_references(name):
    level = load_level(traces.FOLDER / f"levels/{name}.json")
    traces.assert_same_arrays(start_of(level), traces.load(f"levels/{name}"))
    assert level.name == name


def test_windows_files_load(load):
    level = load("\ufeff" + json.dumps(SMELTER, indent=1).replace("\n", " \r\n"))
    traces.assert_same_arrays(start_of(level), traces.load("levels/smelter"))


def test_whole_numbers_may_have_a_decimal_point(load):
    level = load(json.dumps(json.loads(json.dumps(SMELTER), parse_int=float)))
    traces.assert_same_arrays(start_of(level), traces.load("levels/smelter"))


def test_contents_go_to_the_slots_that_are_read(load):
    machines = top_row(
        (Machine.SCIENCE_LAB, {"tier1_science_pack": 4, "tier2_science_pack": 5}),
        (Machine.CROSSING, {"coal": 1, "wire": 2}),
        (Machine.ASSEMBLER, {"iron_plate": 1, "frame": 2, "wire": 3}),
        (Machine.MINER, {"coal": 64}),
    )
    start = start_of(load(**machines))
    counts = [start[f"{slot}_count"][0, :4].tolist() for slot in ("buffer", "in0", "in1", "out")]
    assert counts == [[0, 0, 0, 64], [4, 1, 1, 0], [5, 2, 3, 0], [0, 0, 2, 0]]
    assert start["out_item"][0, 2] == ItemType.FRAME
    assert start["direction"][0, 4] == 0


def test_players(load):
    level = load(
        block_resources=None,
        player_positions=[[0, 0], [4, 2]],
        player_inventory=[[1, 2], [1, 3]],
        player_inventories={"1": [[2, 4]]},
    )
    start = start_of(level)
    assert start["inventory"][:, :3].tolist() == [[0, 5, 0], [0, 0, 4]]
    assert (start["block"][0, 0], start["ore"][0, 0]) == (BlockType.DIRT, 0)


@pytest.mark.parametrize("reward", ["dense", "sparse", "shaped"])
def test_every_level_reward_traces(reward):
    env, params = factoriax.make(traces.FOLDER / "levels/bare.json", reward=reward)
    state = jax.eval_shape(env.level.generate, jax.random.key(0))
    paid = jax.eval_shape(env.reward_fn, state, state, params)
    assert (paid.shape, paid.dtype) == ((), "float32")


MISTAKES = [
    ({"text": '{\n"name": }'}, r"This is not JSON: .*line 2 column 9"),
    ({"text": '{"name": "a", "name": "b"}'}, r"name: The key is given twice"),
    ({"text": "[]"}, r"A level is a JSON object"),
    ({"text": "[" * 100_000}, r".*nested too deeply"),
    ({"blockmap": 1}, r"Unknown key 'blockmap'. Did you mean 'block_map'"),
    ({"block_map": None}, r"The file needs block_map"),
    ({"map_width": 257}, r"map_width must be from 1 to 256"),
    ({"map_width": 1e300}, r"map_width must be a whole number, not 1e\+300"),
    ({"map_width": float("inf")}, r"map_width must be a whole number"),
    ({"name": "\ud800"}, r"name: .*stands for no character"),
    ({"name": "a\0"}, r"name: .*stands for no character"),
    ({"map_height": 4}, r"block_map: Expected 4 rows, not 3"),
    ({"block_map": [[2] * 5, [2] * 4, [2] * 5]}, r"block_map, row 1: Expected 5 tiles, not 4"),
    ({"machine_types": [[0, 0, 0, 11, 0]] * 3}, r"machine_types, tile \(3, 0\): .*0 to 10"),
    ({"block_resources": [[0.5] * 5] * 3}, r"block_resources, tile \(0, 0\): .*whole number"),
    (top_row((Machine.CONVEYOR_BELT, {"coal": 4})), r".*tile \(0, 0\): .*at most 3 items"),
    (top_row((Machine.PALLET, {"coal": 1, "wire": 1})), r".*tile \(0, 0\): .*too few slots"),
    (top_row((Machine.NONE, {"coal": 1})), r".*tile \(0, 0\): .*no machine"),
    ({"player_positions": [[5, 0]]}, r"player_positions, player 0: x must be from 0 to 4"),
    ({"player_positions": []}, r"A level has 1 to 64 players, not 0"),
    ({"player_inventory": [[24, 129]]}, r"player_inventory: A player carries at most 128"),
    ({"player_inventories": {"1": []}}, r"player_inventories, player 1: Unknown player"),
]


@pytest.mark.parametrize(("changes", "message"), MISTAKES, ids=range(len(MISTAKES)))
def test_mistakes_name_the_file_and_the_place(load, changes, message):
    with pytest.raises(InputError, match=rf"saved\.JSON: {message}"):
        load(**changes)
