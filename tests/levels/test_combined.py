"""`all`, `any`, `in_order` and `produced`, on states that are written down and not played."""

import jax
import jax.numpy as jnp
import numpy as np

from factoriax.common.compiling import quick_jit
from factoriax.engine import ItemType, Machine, from_arrays, to_arrays
from factoriax.game.levels.files import yaml_level

COAL, IRON, WIRE = ItemType.COAL, ItemType.IRON_ORE, ItemType.WIRE
HEAD = """
version: 2
map: |
  C.@.I
  ..@..
legend: {C: coal, I: iron}
recipes: [{output: wire, inputs: {coal: 2}}]
"""


def level_of(goal, more=""):
    return yaml_level.read(f"{HEAD}goal: {goal}\n{more}".encode(), "mine")


def items(coal=0, iron=0, wire=0):
    counts = np.zeros(34, np.int32)
    counts[[COAL, IRON, WIRE]] = coal, iron, wire
    return counts


def through(level, read, **series):
    """`read(state)` as the named arrays take each of their values in turn."""

    def one_step(state, values):
        state = from_arrays(to_arrays(state) | values)
        state = level.track(state) if level.track else state
        return state, read(state)

    series = {name: np.array(values) for name, values in series.items()}
    run = quick_jit(lambda key: jax.lax.scan(one_step, level.generate(key), series)[1])
    return jax.device_get(run(jax.random.key(0)))


def test_when_each_kind_is_met():
    coal, iron = "{holds: coal}", "{holds: iron_ore}"
    mined = "{mined: coal}, {mined: iron_ore}"
    expected = {
        f"all: [{coal}, {iron}]": "000010",
        f"any: [{coal}, {iron}]": "110110",
        f"in_order: [{coal}, {iron}]": "000111",
        f"in_order: [{iron}, {coal}]": "011111",
        f"in_order: [{{all: [{coal}, {iron}]}}, {coal}]": "000011",
        f"in_order: [{mined}]": "000111",  # the iron that was mined first does not count
        f"in_order: [{{mined: iron_ore, count: 2}}, {{in_order: [{mined}]}}]": "000001",
        f"any: [{{holds: wire}}, {{in_order: [{mined}]}}]": "000111",
    }
    listed = "".join(f"- {{id: a{i}, {goal}}}\n" for i, goal in enumerate(expected))
    level = level_of(f"{{in_order: [{mined}]}}", f"achievements:\n{listed}")
    held = [(0, 1), (1, 0), (0, 0), (0, 1), (1, 1), (0, 0)]  # each by another player
    met, score = through(
        level,
        lambda s: (jnp.stack([a.condition(s) for a in level.achievements]), level.score(s)),
        inventory=[[items(coal=c), items(iron=i)] for c, i in held],
        items_mined=[items(*pair) for pair in [(0, 1), (1, 1), (1, 1), (1, 2), (2, 2), (2, 3)]],
    )
    assert ["".join(map(str, row.astype(int))) for row in met.T] == list(expected.values())
    assert score.tolist() == [0, 1, 1, 2, 2, 2]


def test_the_potential_rises_with_each_step_of_a_nested_goal():
    either = "{any: [{mined: coal, count: 2}, {mined: iron_ore, count: 9}]}"
    both = "{all: [{mined: iron_ore}, {produced: wire}]}"
    level = level_of(f"{{in_order: [{either}, {both}]}}", "inventory: {assembler: 1}")
    steps = [  # the direction, coal and iron mined, coal held, assemblers placed, coal fed
        (4, 0, 0, 0, 0, 0),
        (1, 0, 0, 0, 0, 0),
        (1, 1, 0, 1, 0, 0),
        (1, 2, 0, 2, 0, 0),
        (1, 2, 1, 2, 0, 0),
        (1, 2, 1, 2, 1, 0),
        (1, 2, 1, 1, 1, 1),
        (1, 2, 1, 0, 1, 2),
    ]
    tile = np.arange(10).reshape(2, 5) == 6
    assembler = np.arange(34) == ItemType.ASSEMBLER
    potentials = through(
        level,
        lambda state: level.potential(state, level.params),
        player_position=[[[1, 0], [2, 1]]] * len(steps),
        player_direction=[[s[0], 4] for s in steps],
        items_mined=[items(s[1], s[2]) for s in steps],
        inventory=[[items(s[3]) + assembler * (1 - s[4]), items()] for s in steps],
        machine=[tile * s[4] * Machine.ASSEMBLER for s in steps],
        in0_item=[tile * COAL] * len(steps),
        in0_count=[tile * s[5] for s in steps],
    )
    assert (np.diff(potentials) > 0).all() and potentials[0] >= 0 and potentials[-1] < 0.5
