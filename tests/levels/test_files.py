import re
from pathlib import Path

import jax
import numpy as np
import pytest

import factoriax
from factoriax.common.compiling import quick_jit
from factoriax.engine import (
    Action,
    BlockType,
    Direction,
    ItemType,
    Machine,
    Recipe,
    from_arrays,
    to_arrays,
)
from factoriax.errors import InputError
from factoriax.levels.files import load_level

ROOT = Path(__file__).parents[2]
SAMPLE = (ROOT / "tests/data/level_v1.yaml").read_text(encoding="utf-8")


def start_of(level):
    return jax.device_get(quick_jit(lambda key: to_arrays(level.generate(key)))(jax.random.key(0)))


@pytest.fixture
def load(tmp_path):
    def loaded(text, encoding="utf-8"):
        path = tmp_path / "mine.yaml"
        path.write_bytes(text.encode(encoding))
        return load_level(path)

    return loaded


def test_version_1_sample(load):
    level = load(SAMPLE)
    start = start_of(level)
    dirt, water, iron = BlockType.DIRT, BlockType.WATER, BlockType.IRON
    assert start["block"].tolist() == [
        [water, iron, BlockType.COAL, dirt, dirt],
        [dirt] * 5,
        [dirt, dirt, dirt, dirt, water],
    ]
    assert start["ore"][0].tolist() == [0, 40, 30_000, 0, 0]
    assert start["machine"][1].tolist() == [Machine.FURNACE, Machine.PALLET, 0, 0, Machine.ARM]
    assert start["direction"][1].tolist() == [Direction.LEFT, Direction.DOWN, 0, 0, Direction.DOWN]
    furnace = [start[f"{s}_{p}"][1, 0] for s in ("in0", "in1", "out") for p in ("item", "count")]
    assert furnace == [ItemType.COAL, 2, 0, 0, ItemType.IRON_PLATE, 10]
    assert (start["buffer_item"][1, 1], start["buffer_count"][1, 1]) == (ItemType.WIRE, 256)
    assert start["player_position"].tolist() == [[1, 2], [3, 2]]
    assert start["player_direction"].tolist() == [Direction.DOWN, Direction.UP]
    assert start["inventory"][:, [ItemType.COAL, ItemType.MINER]].tolist() == [[5, 0], [0, 1]]
    assert start["inventory"].sum() == 6

    params = level.params
    assert (level.name, params.max_timesteps, params.max_machines) == ("sample", 50, 9)
    assert not params.keep_surplus
    assert list(params.recipes) == [
        Recipe("iron_plate", {"iron_ore": 1, "coal": 2}, ticks=3, machine="furnace", count=2),
        Recipe("wire", {"iron_plate": 1}),
    ]
    rotations = {action for action in Action if action.name.startswith("ROTATE")}
    assert params.blocked_actions == {Action.PICKUP, *rotations}
    assert [(a.id, a.name, a.hint, a.weight) for a in level.achievements] == [
        ("dig", "Dig in", "Face the ore.", 0.5),
        ("stock", "stock", "Have 256 x wire in pallets.", 1.0),
        ("coal_stock", "coal_stock", "Have 1 x coal in pallets.", 1.0),
        ("arm", "arm", "Have 1 x arm on the map.", 1.0),
        ("crew", "crew", "Hold 1 x miner.", 1.0),
        ("study", "study", "Have labs consume 1 x tier2 science pack.", 1.0),
    ]
    holding = quick_jit(lambda key: [a.condition(level.generate(key)) for a in level.achievements])
    assert holding(jax.random.key(0)) == [False, True, False, True, True, False]


def test_defaults(load):
    level = load("version: 1\nmap: |\n  .@\ngoal: {mined: coal}\n")
    assert (level.name, level.summary, level.ends) == ("mine", "Mine 1 x coal.", None)
    assert (level.params.max_timesteps, level.params.max_machines) == (1000, 2)
    assert level.params.keep_surplus
    assert level.params.recipes == factoriax.LEVELS["mining"].params.recipes
    assert [achievement.id for achievement in level.achievements] == ["goal"]


def shout(text):
    return re.sub(r"\b[a-z_0-9]{3,}\b", lambda word: word[0].upper(), text)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (SAMPLE.replace("\n", "  \r\n"), "utf-8-sig"),
        (SAMPLE.rstrip(), "utf-16"),
        (shout(SAMPLE), "utf-8"),
        (SAMPLE.replace("iron_plate", "Iron Plate"), "utf-8"),
        (re.sub(r"(: \d+)([,}\n])", r"\1.0\2", SAMPLE).replace("50.0", "5e1"), "utf-8"),
    ],
    ids=["windows", "utf16", "upper_case", "spaced_names", "decimal_points"],
)
def test_spellings_give_the_same_level(load, text, encoding):
    plain, other = load(SAMPLE), load(text, encoding)
    np.testing.assert_equal(start_of(other), start_of(plain))
    assert other.params == plain.params
    assert [a.id for a in other.achievements] == [a.id for a in plain.achievements]


def test_a_character_may_be_escaped_in_two_halves(load):
    assert load(SAMPLE.replace("name: sample", r'name: "\ud83d\ude80"')).name == "\U0001f680"


def bomb(depth=30):
    value = "&a0 [x, x]"
    for n in range(depth):
        value = f"&a{n + 1} [{value}, *a{n}, *a{n}]"
    return value


# What to replace in the sample, by what, and the message.
MISTAKES = [
    ("  FP..n\n", "  FP.n\n", r"line 12, row 1: The map is ragged: this row has 4 tiles"),
    ("  #1y..\n", "  #1y...\n", r"line 11, row 0: The map is ragged"),
    ("FP..n", "FPX.n", r"line 12, tile \(2, 1\): 'X' is not in the legend"),
    ("FP..n", "FP\t.n", r"line 12, tile \(2, 1\): '\\t' is not in the legend"),
    ('"#": water', "#: water", r"line 11, tile \(0, 0\): .* in quotes"),
    ("map: |", "map: >", r"line 10, .*Write `map: \|`"),
    (".@.2~", "....~", r"line 10, .*no player"),
    ("  y: coal", "\ty: coal", r"line 18, column 1: This is not YAML.*tabs"),
    ("  y: coal", "  y: coal\n  y: tin", r"line 19, column 3: 'y' is in the legend twice"),
    ("  y: coal", "  yy: coal", r"line 18, column 3: A legend key is one character"),
    ("y: coal", "y: cool", r"line 18, column 6: Unknown block or machine 'cool'. Did you mean"),
    ("steps: 50", "steps: 50\nSteps: 9", r"line 6, column 1: steps is given twice"),
    ("steps: 50", "step: 50", r"line 5, column 1: Unknown key 'step'. Did you mean 'steps'"),
    ("steps: 50", "steps: 1.5", r"line 5, column 8: steps must be a whole number"),
    ("steps: 50", "steps: [5]", r"line 5, column 8: steps must be a single value"),
    ("version: 1", "version: 3\nnew: 1", r"line 2, column 10: .* reads versions 1 to 2, not 3"),
    ("steps: 50", "scatter:\n  - iron", r"line 5, column 1: `scatter` .* Write `version: 2`"),
    ("{mined: coal, count: 2}", "{In Order: []}", r"line 32, column 8: .* Write `version: 2`"),
    ("holds: miner}", "produced: wire}", r"line 39, .*`produced` .* Write `version: 2`"),
    ("version: 1\n", "", r"needs `version`"),
    ("ore: 40", "ore: 30001", r"line 17, .*ore must be from 1 to 30,000"),
    ("block: iron", "block: dirt", r"line 17, .*needs an ore block"),
    ("{wire: 256}", "{wire: 257}", r"line 20, .*pallet's buffer holds at most 256 items, not 257"),
    ("{wire: 256}", "{wire: 1, coal: 1}", r"line 20, .*one kind of item"),
    ("buffer: {", "in0: {", r"line 20, .*The pallet has no in0"),
    ("machine: pallet, ", "", r"line 20, .*no machine to hold them"),
    ("machine: pallet,", "machine: pallet, block: water,", r"line 20, .*stand on water"),
    ("player: true,", "player: true, machine: arm,", r"line 22, .*cannot start on a machine"),
    ("{miner: 1}", "{miner: 129}", r"line 22, .*carries at most 128 x miner"),
    ("{coal: 5}", "{coal: 5, COAL: 1}", r"line 24, .*coal is given twice"),
    ("{coal: 5}", "{coal: -5}", r"line 24, .*coal must be from 0"),
    (
        "{iron_plate: 1}}",
        "{coal: 1, iron_ore: 4}, machine: furnace}",
        r"line 28, column 5: The recipes for IRON_PLATE and WIRE are ambiguous",
    ),
    ("output: wire", "output: iron_plate", r"line 28, .*names an item twice"),
    ("[pickup,", "[pickups,", r"line 30, .*Unknown action 'pickups'"),
    ("[pickup,", f"[{bomb()},", r"line 30, .*must be a single value"),
    ("[pickup,", "[" * 2000, r"nested too deeply"),
    ("goal: {", "goal: {holds: coal, ", r"line 32, .*goal needs exactly one of holds"),
    ("id: stock", "id: dig", r"line 36, .*Two achievements have the id dig"),
    ("id: stock", "id: a/b", r"line 36, .*letters, digits"),
    ("weight: 0.5", "weight: nan", r"line 35, .*weight must be a number"),
    ("FP..n", "." * 257, r"line 10, .*The map is 257x3, and must be from 1x1 to 256x256"),
    ("  FP..n\n", "  .....\n" * 255, r"The map is 5x257"),
    ("  FP..n\n", "  @@@@@\n" * 13, r"line 10, .*1 to 64 players, not 67"),
    ("steps: 50", "#" * 300_000, r"the limit is 300,000"),
    ("steps: 50", "steps: \0", r"position \d+: This is not UTF-8 text"),
    ("steps: 50", "steps: 1e400", r"line 5, column 8: steps must be a whole number"),
    ("name: sample", r'name: "\UFFFFFFFF"', r"line 3, .*too large a number"),
    ("name: sample", r'name: "\U00110000"', r"line 3, .*too large a number"),
    ("name: sample", r'name: "\ud800"', r"line 3, .*stands for no character"),
    ("name: sample", r'name: "a\0"', r"line 3, .*stands for no character"),
    ("name: sample", r'name: "\xZZ"', r"line 3, .*This is not YAML"),
    ("name: sample", "name: !%FF a", r"line 3, .*This is not YAML"),
    (SAMPLE, f"%YAML 1.{'1' * 5000}\n---", r"line 1, .*too large a number"),
    (SAMPLE, "", r"The file is empty"),
]


@pytest.mark.parametrize(("old", "new", "message"), MISTAKES, ids=range(len(MISTAKES)))
def test_mistakes_name_the_file_and_the_place(load, old, new, message):
    assert old in SAMPLE
    with pytest.raises(InputError, match=rf"mine\.yaml: .*{message}"):
        load(SAMPLE.replace(old, new, 1))


def test_the_largest_map_loads(load):
    rows = "  @" + "." * 255 + "\n" + ("  " + "~" * 256 + "\n") * 255
    level = load(f"version: 1\ngoal: {{mined: coal}}\nmap: |\n{rows}")
    assert jax.eval_shape(level.generate, jax.random.key(0)).tiles.height == 256


def test_make_tells_names_from_files(tmp_path):
    path = ROOT / "examples/levels/wire_line.yaml"
    assert {factoriax.make(level)[0].level.name for level in (path, str(path))} == {"wire_line"}
    with pytest.raises(InputError, match="no such level file"):
        factoriax.make(str(tmp_path / "missing.yaml"))
    with pytest.raises(InputError, match=r"ends in \.yaml"):
        factoriax.make("level.txt")
    with pytest.raises(InputError, match="Unknown level"):
        factoriax.make("wire_line")


def play(level, actions):
    """What each of the level's three rewards pays for these actions, and the last `info`."""
    env, params = factoriax.make(level, reward="shaped")
    key = jax.random.key(0)

    def step(state, action):
        _, new, _, terminated, info = env.step_env(key, state, action, params)
        paid = {r: env.level.reward_fn(r)(state, new, params) for r in ("dense", "sparse")}
        potential = env.level.potential(new, params)
        return new, {**paid, **info, "terminated": terminated, "potential": potential}

    episode = quick_jit(lambda: jax.lax.scan(step, env.reset(key, params)[1], np.array(actions))[1])
    return jax.device_get(episode())


SOLUTIONS = {
    "smelt_plates": "LEFT LEFT UP UP FACE_LEFT MINE MINE MINE MINE RIGHT UP RIGHT RIGHT "
    + "MINE " * 4
    + "CRAFT_IRON_PLATE " * 4
    + "NOOP",
    "wire_line": "UP RIGHT FACE_UP PLACE_ARM ROTATE_RIGHT" + " NOOP" * 50,
}


# Those of version 2 are solved in test_rates.py and test_scatter.py.
EXAMPLES = [p for p in sorted(ROOT.glob("examples/levels/*")) if b"version: 1" in p.read_bytes()]


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda p: p.stem)
def test_examples_can_be_solved(path):
    steps = play(path, [Action[name] for name in SOLUTIONS[path.stem].split()])
    solved = np.argmax(steps["success"])
    assert np.flatnonzero(steps["sparse"]).tolist() == [solved]
    assert steps["achievements"][-1].sum() == len(load_level(path).achievements)
    assert steps["score"][solved] > steps["score"][solved - 1]
    stops = "stop_at_goal" in path.read_text(encoding="utf-8")
    np.testing.assert_array_equal(steps["terminated"], steps["success"] & stops)
    np.testing.assert_allclose(steps["dense"], sum(steps["reward_terms"].values()), atol=1e-6)
    assert steps["potential"].min() >= 0 and steps["potential"].max() <= 0.5
    assert steps["potential"][solved - 1] > steps["potential"][0]
    assert not steps["potential"][solved:].any()


def test_mining_goals_pay_for_facing_the_ore_and_for_the_count(load):
    level = load(SAMPLE)
    start = start_of(level)
    facing = start | {
        "player_position": np.array([[2, 1]] * 2),
        "player_direction": np.array([3, 3]),
    }
    digging = facing | {"items_mined": np.eye(34, dtype=int)[ItemType.COAL]}
    potential = quick_jit(lambda arrays: level.potential(from_arrays(arrays), level.params))
    values = [float(potential(arrays)) for arrays in (start, facing, digging)]
    assert 0 < values[0] < values[1] < values[2] <= 0.5
