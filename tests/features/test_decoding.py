import functools

import jax
import numpy as np
import pytest

import factoriax
from factoriax.common.compiling import quick_jit
from factoriax.engine import Action, BlockType, ItemType, Machine, from_arrays
from factoriax.game.engine.books import BOOKS
from factoriax.game.engine.constants import MACHINE_ITEM_OFFSET, MACHINES, ORE_OF_BLOCK, STACK_LIMIT
from factoriax.game.engine.tiles import SLOT_NAMES
from factoriax.game.env.base import shapes_of
from factoriax.trainer.features.decoding import Decoder
from factoriax.trainer.features.vocabulary import FULL_VOCABULARY, Vocabulary, vocabulary_of
from tests.layouts import drawn
from tests.lowering import as_on_a_card, with_no_kernel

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
        decoder = Decoder(
            vocabulary, *env.capabilities.view(params), 1, bearings=True, attended=True
        )
        features.append(quick_jit(lambda s, e=env, d=decoder: d(e.observe(s, params)))(state))  # noqa: B023
    np.testing.assert_equal(*(list(map(np.asarray, jax.tree.leaves(one))) for one in features))
    off_map, pallet = 1, 4
    np.testing.assert_array_equal(
        features[0].tiles[0].reshape(3, 3), [[off_map, 0, 0], [off_map, 0, pallet], [off_map, 0, 0]]
    )
    iron, covered_iron, room_to_build, to_pallet = features[0].offsets.T.tolist()
    assert (iron, covered_iron, room_to_build, to_pallet) == ([6, -2], [0, 0], [0, -2], [1, 0])
    assert 3 / 8 in features[0].scalars


def busy_states(rng, count, height, width):
    """Maps from bare to full, with counts at and beside the steps that the decoder tells apart."""
    shape = count, height, width

    def some(choices, where):
        return rng.choice(choices, shape) * where

    share = rng.choice([0, 0.03, 0.3, 0.95], (count, 1, 1))
    machine = some([*MACHINES, 1, 3, 3, 4, 7], rng.random(shape) < share)
    arrays = {
        "block": np.where(rng.random(shape) < share[::-1], rng.choice([0, 3, 4, 5, 9], shape), 2),
        "ore": some([0, 3, 4, 31, 32, 256, 30_000], 1),
        "machine": machine,
        "direction": some(5, machine > 0),
        "player_position": rng.integers([width, height], size=(count, 1, 2)),
        "player_direction": rng.integers(5, size=(count, 1)),
        "inventory": np.minimum(
            rng.choice([0, 1, 5, 9, 31, 100, 1024], (count, 1, 34)), STACK_LIMIT
        ),
        "timestep": rng.integers(300, size=count),
        "mission": rng.integers(1, 11, (count, 2)),
    }
    for slot in SLOT_NAMES:
        arrays[f"{slot}_item"] = some([1, 2, 7, 33], (machine > 0) & (rng.random(shape) < 0.5))
        arrays[f"{slot}_count"] = some([0, 1, 3, 16, 1000], arrays[f"{slot}_item"] > 0)
    return jax.vmap(from_arrays)(arrays)


_SOME = Vocabulary((0, 1, 4, 9), (Machine.MINER, Machine.FURNACE), (1, 7, 12), ())
_BARE = Vocabulary((1,), (), (), ())


@pytest.mark.parametrize(
    ("view", "radius", "size", "vocabulary", "detail", "bearings", "attended", "digits"),
    [
        ("x_ray_local", 3, (6, 9), FULL_VOCABULARY, 2, True, True, False),
        ("superficial_global", 0, (5, 70), _SOME, None, True, False, True),
        *(
            pytest.param(*case, marks=[pytest.mark.slow, pytest.mark.guard])
            for case in [
                ("x_ray_global", 0, (16, 16), FULL_VOCABULARY, 1, True, False, False),
                ("x_ray_local", 0, (3, 3), _SOME, 2, True, True, True),
                ("x_ray_local", 9, (1, 4), _SOME, None, False, True, False),
                ("superficial_local", 12, (40, 33), FULL_VOCABULARY, 1, True, True, False),
                ("superficial_local", 2, (4, 4), _BARE, 5, True, True, False),
            ]
        ),
    ],
)
def test_a_view_decodes_as_its_observation_does_to_the_last_bit(
    view, radius, size, vocabulary, detail, bearings, attended, digits
):
    env = factoriax.FactoriaxEnv("put_near", obs=view, obs_radius=radius)
    params = env.default_params.replace(recipes=BOOKS["rocket"])
    profile, extent = view.rsplit("_", 1)
    shape = (2 * radius + 1,) * 2 if extent == "local" else size
    decoder = Decoder(
        vocabulary, profile, extent == "local", *shape, detail, bearings, attended, digits
    )
    states = busy_states(np.random.default_rng(0), 96, *size)
    expected = jax.jit(jax.vmap(lambda state: decoder(env.observe(state, params))))(states)
    for lowered in (jax.jit, with_no_kernel, as_on_a_card):
        found = lowered(
            jax.vmap(lambda s: decoder.of_view(env.capabilities.shortcuts.integer_view(s, params)))
        )(states)
        jax.tree.map(functools.partial(np.testing.assert_array_equal, strict=True), found, expected)


def test_an_observation_that_is_changed_has_no_integer_view():
    class Doubled(factoriax.FactoriaxEnv):
        def observe(self, state, params):
            return 2 * super().observe(state, params)

    class Blind(factoriax.Wrapper):
        def observe(self, state, params):
            return 0 * self.env.observe(state, params)

    def has_one(env):
        return (
            jax.eval_shape(
                env.capabilities.shortcuts.integer_view, shapes_of(env)[1], env.default_params
            )
            is not None
        )

    plain, pictured = factoriax.FactoriaxEnv(), factoriax.FactoriaxEnv(obs="pixels")
    assert has_one(factoriax.Wrapper(plain))
    assert not any(
        map(has_one, [Doubled(), Blind(plain), factoriax.Wrapper(Blind(plain)), pictured])
    )
