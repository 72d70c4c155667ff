"""Reading version 2, and its schema. Nothing here compiles."""

import json
import re
from importlib import resources
from pathlib import Path

import jax
import pytest
import yaml

import factoriax
from factoriax.errors import InputError
from factoriax.game.levels.files import yaml_goals, yaml_level, yaml_map
from factoriax.game.levels.files.schema import level_schema

ROOT = Path(__file__).parents[2]
SAMPLE = (ROOT / "tests/data/level_v2.yaml").read_text(encoding="utf-8")
SCHEMA = json.loads(
    (resources.files("factoriax.game.levels.files") / "level.schema.json").read_bytes()
)
FILES = [*sorted(ROOT.glob("examples/levels/*.yaml")), *sorted(ROOT.glob("tests/data/level_v*"))]


def read(text):
    return yaml_level.read(text.encode(), "mine")


def shapes(level):
    return jax.eval_shape(level.generate, jax.random.key(0))


def test_version_2_sample():
    level = read(SAMPLE)
    assert level.summary == (
        "(hold 2 x coal, or have 1 x arm on the map), then (have machines make 4 x iron plate, "
        "and have machines alone bring 3 x iron plate to pallets within 12 ticks)."
    )
    assert [(a.id, a.hint, a.weight) for a in level.achievements] == [
        ("dug", "Have machines make 10 x iron ore.", 1),
        ("flowing", "Have machines alone bring 1 x iron plate to pallets within 5 ticks.", 0.5),
        ("twice", "Mine 1 x coal, then mine 1 x coal.", 1),
    ]
    items = "COAL IRON_ORE WIRE MINER PALLET CONVEYOR_BELT ARM FURNACE"
    assert [item.name for item in level.generate.start_items] == items.split()
    state = shapes(level)
    assert (state.memory.marks.shape, state.memory.trial.arrivals.shape) == ((4,), (1, 2, 12))
    assert state.player_positions.shape == (1, 2)


def test_an_empty_name_is_the_files():
    assert read(SAMPLE.replace("name: sample", "name:")).name == "mine"


def test_goals_that_need_no_memory_add_no_arrays():
    level = factoriax.make(ROOT / "examples/levels/prospector.yaml")[0].level
    assert shapes(level).memory is None and level.track is None
    space = factoriax.FactoriaxEnv(level).state_space()
    assert "memory" not in space.spaces


def test_version_1_means_the_same_as_version_2():
    text = (ROOT / "tests/data/level_v1.yaml").read_text(encoding="utf-8")
    one, two = (read(text.replace("version: 1", f"version: {n}")) for n in (1, 2))
    assert factoriax.make(one)[0] == factoriax.make(two)[0]


@pytest.mark.parametrize(
    "text",
    [
        re.sub(r"\b[a-z_0-9]{3,}\b", lambda word: word[0].upper(), SAMPLE).replace(
            "SAMPLE", "sample"
        ),
        SAMPLE.replace("in_order", "in order").replace("iron_plate", "iron-plate"),
        re.sub(r"(: \d+)([,}\n])", r"\1.0\2", SAMPLE).replace("\n", " \r\n"),
        SAMPLE.replace("- water", "- block: water\n    count: 1"),
    ],
    ids=["upper_case", "spaced_names", "decimal_points", "long_form"],
)
def test_spellings_give_the_same_level(text):
    assert factoriax.make(read(text))[0] == factoriax.make(read(SAMPLE))[0]


def bomb():
    value = "&a0 {holds: coal}"
    for n in range(6):
        value = f"&a{n + 1} {{all: [{value}{f', *a{n}' * 20}]}}"
    return value


ARM = "{placed: arm}"
# What to replace in the sample, by what, the message, and whether the schema sees it too.
MISTAKES = [
    ("version: 2", "version: 1", r"line 18, column 1: `scatter` .* Write `version: 2`", True),
    ("size: 2", "size: 5", r"line 19, column 3: .* need 29 tiles, and the map has 20", False),
    ("size: 2", "size: 4", r"line 19, column 3: The pieces do not fit: no layout", False),
    ("version: 2", "version:\xa02", r"line 3, column 5: .* no-break spaces", False),
    ("size: 2", "size: 0", r"line 19, column 25: size must be from 1 to 16", True),
    ("size: 2", "sise: 2", r"line 19, .*Did you mean 'size'", True),
    ("pallet, count: 2", "pallet, size: 2", r"line 20, .*takes one tile. Use `count`", False),
    ("pallet, count: 2", "pallet, count: 256", r"line 20, .*at most 256 pieces", False),
    ("- water", "- dirt", r"line 21, column 5: This scatters nothing", False),
    ("- water", "- {count: 2}", r"line 21, column 5: This scatters nothing", False),
    ("- water", "- lava", r"line 21, column 5: Unknown block or machine 'lava'", True),
    ("player: true, facing: up, inventory: {arm: 1}", "block: tin", r"line 6, .*no player", False),
    ("F: furnace", "F: {machine: furnace, count: 2}", r"line 15, .*Unknown key 'count'", True),
    (ARM, "{all: []}", r"line 29, .*`all` needs at least one goal", True),
    (ARM, "{all: {placed: arm}}", r"line 29, .*all must be a list", True),
    (ARM, "arm", r"line 29, .*An entry of any must be made of `key: value` pairs", True),
    (ARM, f"{{any: [{ARM}], count: 2}}", r"line 29, .*`any` takes no `count`", True),
    (ARM, "{placed: arm, holds: arm}", r"line 29, .*exactly one of .* under `all`", True),
    (ARM, "{placed: arm, ticks: 3}", r"line 29, .*`ticks` goes with `rate`", True),
    (ARM, "{placed: arm, weight: 3}", r"line 29, .*Unknown key 'weight'", True),
    (ARM, "{produced: wire}", r"line 29, .*No machine can make wire", False),
    (ARM, "{rate: wire, ticks: 3}", r"line 29, .*No recipes lead from the map's ores", False),
    (", ticks: 12", "", r"line 32, column 11: `rate` needs `ticks`", True),
    ("ticks: 12", "ticks: 1001", r"line 32, .*ticks must be from 1 to 1,000", True),
    (ARM, "&a {all: [*a]}", r"line 29, .*nest at most 8 deep", False),
    (ARM, bomb(), r"line 29, .*at most 256 goals", False),
]


@pytest.mark.parametrize(("old", "new", "message", "_"), MISTAKES, ids=range(len(MISTAKES)))
def test_mistakes_name_the_place_and_the_cause(old, new, message, _):
    assert old in SAMPLE
    with pytest.raises(InputError, match=message):
        read(SAMPLE.replace(old, new, 1))


def test_pieces_that_would_wall_something_in_are_refused():
    corridor = "version: 2\nmap: |\n  @..C\nlegend: {C: coal}\ngoal: {mined: coal}\nscatter: "
    assert shapes(read(corridor + "[conveyor_belt, iron]")).tiles.width == 4
    with pytest.raises(InputError, match=r"line 6, column 10: .* walls nothing in"):
        read(corridor + "[pallet]")


def test_the_shipped_schema_is_current():
    """Write it again with `python -m factoriax.game.levels.files.schema`."""
    assert level_schema() == SCHEMA


def test_the_schema_has_the_readers_keys():
    parts = {"file": SCHEMA, **SCHEMA["definitions"]}
    for name, (required, optional) in {
        "file": (yaml_level.REQUIRED, yaml_level.OPTIONAL),
        "recipe": yaml_level.RECIPE_KEYS,
        "achievement": yaml_level.ACHIEVEMENT_KEYS,
        "goal": ((), yaml_goals.GOAL_KEYS),
        "symbol": ((), yaml_map.SYMBOL_KEYS),
        "piece": ((), yaml_map.PIECE_KEYS),
    }.items():
        assert set(parts[name]["properties"]) == {*required, *optional}
        assert set(parts[name]["required"]) == set(required)


@pytest.fixture(scope="module")
def validator():
    jsonschema = pytest.importorskip("jsonschema")
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    return jsonschema.Draft7Validator(SCHEMA)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_the_schema_accepts_the_examples(validator, path):
    assert list(validator.iter_errors(yaml.safe_load(path.read_bytes()))) == []


def test_the_schema_finds_mistakes(validator):
    for old, new, _, seen in MISTAKES:
        assert not (seen and validator.is_valid(yaml.safe_load(SAMPLE.replace(old, new, 1)))), new
