import jax
import numpy as np
import pytest

from factoriax.common.compiling import quick_jit
from factoriax.engine import ItemType, Machine, from_arrays
from factoriax.game.engine import achievements as ach
from tests.engine.worlds import empty, put


def numbered(count):
    """Achievement `n` holds from timestep `n` on, and weighs `n`."""
    return [
        ach.Achievement(f"a{n}", lambda state, n=n: state.timestep >= n, weight=n)
        for n in range(count)
    ]


def test_an_empty_name_becomes_the_id():
    assert ach.Achievement("dig", bool).name == "dig"
    assert ach.Achievement("dig", bool, name="Dig in").name == "Dig in"


@pytest.mark.parametrize(("count", "holding"), [(3, 3), (64, 41)])
def test_bits_and_weights_are_in_order_and_padded(count, holding):
    conditions = ach.achievement_fn(numbered(count))
    bits = quick_jit(lambda w: conditions(from_arrays(w)))(empty() | {"timestep": 40})
    weights = ach.achievement_weights(numbered(count))
    assert (bits.dtype, weights.dtype) == (bool, np.float32)
    assert bits.tolist() == [True] * holding + [False] * (64 - holding)
    assert weights.tolist() == [*range(count), *[0] * (64 - count)]


@pytest.mark.parametrize("function", [ach.achievement_fn, ach.achievement_weights])
@pytest.mark.parametrize(
    ("achievements", "message"), [([], "not 0"), (numbered(65), "not 65"), (numbered(1) * 2, "a0")]
)
def test_bad_sets_are_refused(function, achievements, message):
    with pytest.raises(ValueError, match=message):
        function(achievements)


def test_index_of():
    assert ach.index_of(numbered(3), "a2") == 2
    with pytest.raises(KeyError, match="a3"):
        ach.index_of(numbered(3), "a3")


def test_max_score_does_not_validate():
    assert (ach.max_score([]), ach.max_score(numbered(3) * 2)) == (0, 6)


def test_helpers():
    world = put(empty(), 1, 1, machine=Machine.PALLET, buffer=(ItemType.COAL, 1))
    put(world, 2, 1, machine=Machine.PALLET)
    put(world, 3, 1, machine=Machine.FURNACE, out=(ItemType.WAFER, 1))
    put(world, 4, 1, machine=Machine.ASSEMBLER, out=(ItemType.WIRE, 0), countdown=2)
    world["inventory"][:, ItemType.WIRE] = 2, 3
    world["items_mined"][1:7] = 1, 2, 4, 8, 16, 32
    expected = {
        (ach.count_machines, Machine.PALLET): 2,
        (ach.total_machines,): 4,
        (ach.has_machines, Machine.FURNACE): True,
        (ach.has_machines, Machine.PALLET, 3): False,
        (ach.count_total_items, ItemType.WIRE): 5,
        (ach.holds_item, ItemType.WIRE, 5): True,
        (ach.holds_item, ItemType.COAL): False,
        (ach.mined_at_least, ItemType.TIN_ORE, 8): True,
        (ach.mined_at_least, ItemType.TIN_ORE, 9): False,
        (ach.total_ore_mined,): 7,
        (ach.any_buffer_nonempty, Machine.PALLET): True,
        (ach.any_buffer_nonempty, Machine.FURNACE): False,
        (ach.any_assembler_has_output,): False,
    }
    ask = quick_jit(lambda w: [helper(from_arrays(w), *rest) for helper, *rest in expected])
    assert jax.device_get(ask(world)) == list(expected.values())
    assert ask(put(world, 4, 1, out=(ItemType.WIRE, 1), countdown=0))[-1]
