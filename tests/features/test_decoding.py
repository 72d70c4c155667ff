import jax
import numpy as np
import pytest

import factoriax
from factoriax.compiling import quick_jit
from factoriax.engine import Action, BlockType, ItemType, Machine, from_arrays
from factoriax.engine.constants import MACHINE_ITEM_OFFSET, ORE_OF_BLOCK
from factoriax.engine.tiles import SLOT_NAMES
from factoriax.features.decoding import Decoder
from factoriax.features.vocabulary import FULL_VOCABULARY, vocabulary_of
from tests.layouts import drawn

DECLARED = [level for level in factoriax.LEVELS.values() if hasattr(level.generate, "start_items")]


def test_the_vocabulary_holds_what_can_occur():
    vocabulary = vocabulary_of(*factoriax.make("fill_pallet"))
    assert vocabulary.blocks == (BlockType.OUT_OF_BOUNDS, BlockType.IRON)
    assert vocabulary.machines == (Machine.PALLET,)
    assert vocabulary.items == (ItemType.IRON_ORE, ItemType.PALLET)
    assert Action.CRAFT_PALLET in vocabulary.actions
    assert Action.CRAFT_MINER not in vocabulary.actions
    assert FULL_VOCABULARY.covers(vocabulary)
    assert not vocabulary.covers(FULL_VOCABULARY)


@pytest.mark.parametrize("level", DECLARED, ids=lambda level: level.name)
def test_generators_hold_only_what_they_declare(level):
    arrays = drawn(level)
    found = {ore for block, ore in ORE_OF_BLOCK.items() if (arrays["block"] == block).any()}
    found |= {kind + MACHINE_ITEM_OFFSET for kind in np.unique(arrays["machine"]) if kind}
    found |= {item for slot in SLOT_NAMES for item in np.unique(arrays[f"{slot}_item"]) if item}
    found |= set(np.nonzero(arrays["inventory"])[-1])
    assert found == set(level.generate.start_items)


def test_local_and_global_views_decode_to_the_same_tiles_and_bearings():
    block, machine = np.full((7, 7), BlockType.DIRT), np.zeros((7, 7), int)
    block[0, 6], machine[2, 1] = BlockType.IRON, Machine.PALLET
    inventory = 3 * (np.arange(34) == ItemType.IRON_ORE)[None]
    player = {"player_position": np.array([[0, 2]]), "player_direction": np.array([2])}
    state = from_arrays({"block": block, "machine": machine, "inventory": inventory, **player})
    vocabulary = vocabulary_of(*factoriax.make("fill_pallet"))
    features = []
    for view in ("superficial_local", "superficial_global"):
        env, params = factoriax.make("fill_pallet", observation=view)
        decoder = Decoder(vocabulary, *env.view(params), 1, bearings=True, attended=True)
        features.append(quick_jit(lambda s, e=env, d=decoder: d(e.observe(s, params)))(state))  # noqa: B023
    np.testing.assert_equal(*(list(map(np.asarray, jax.tree.leaves(one))) for one in features))
    off_map, pallet = 1, 4
    np.testing.assert_array_equal(
        features[0].tiles[0].reshape(3, 3), [[off_map, 0, 0], [off_map, 0, pallet], [off_map, 0, 0]]
    )
    iron, covered_iron, room_to_build, to_pallet = features[0].offsets.T.tolist()
    assert (iron, covered_iron, room_to_build, to_pallet) == ([6, -2], [0, 0], [0, -2], [1, 0])
    assert 3 / 8 in features[0].scalars
