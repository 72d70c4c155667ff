import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import factoriax
from factoriax.common.compiling import quick_jit
from factoriax.engine import Action, BlockType, EnvParams, ItemType, Machine, from_arrays
from factoriax.game.engine import rewards
from factoriax.game.engine.rules import act
from factoriax.game.levels.missions import MISSIONS

PARAMS = EnvParams.create()


def room(mission):
    """The player starts at (1, 1): below a pallet, with an arm at (3, 1) and a lab at (1, 3)."""
    machines, inventory = np.zeros((5, 5), int), np.zeros((1, 34), int)
    machines[0, 1], machines[1, 3], machines[3, 1] = (
        Machine.PALLET,
        Machine.ARM,
        Machine.SCIENCE_LAB,
    )
    inventory[0, ItemType.MINER] = 1
    return {
        "block": np.full((5, 5), BlockType.DIRT),
        "machine": machines,
        "inventory": inventory,
        "player_position": np.array([[1, 1]]),
        "player_direction": np.array([4]),
        "mission": np.array(mission),
    }


@quick_jit
def judge(arrays, actions):
    """Each room's reward and end at each step. No machine here runs, so acting is a whole tick."""

    def step(state, action):
        after = act(state, action, PARAMS)
        verdicts = {
            level.name: (level.reward_fn("sparse")(state, after, PARAMS), level.ends(after))
            for level in MISSIONS[:-1]
        }
        facing = rewards.on_target_done(state, after, PARAMS, facing=True)
        return after, {**verdicts, "facing": (facing, after.last_action == Action.REPAIR)}

    return jax.lax.scan(step, from_arrays(arrays), actions)[1]


PALLET_THEN_ARM, NO_MISSION = (Machine.PALLET, Machine.ARM), (0, 0)


@pytest.mark.parametrize(
    ("name", "mission", "script", "pay"),
    [
        ("go_to_machine", PALLET_THEN_ARM, "NOOP REPAIR", 1),
        ("go_to_machine", PALLET_THEN_ARM, "LEFT REPAIR", 0),  # diagonal is not beside
        ("go_to_machine", PALLET_THEN_ARM, "DOWN REPAIR", 0),  # beside another machine
        ("go_to_machine", NO_MISSION, "REPAIR", 0),
        ("facing", PALLET_THEN_ARM, "FACE_UP REPAIR", 1),
        ("facing", PALLET_THEN_ARM, "REPAIR", 0),
        ("fetch_machine", PALLET_THEN_ARM, "PICKUP FACE_UP PICKUP", 1),
        ("fetch_machine", PALLET_THEN_ARM, "RIGHT PICKUP", 0),
        ("fetch_machine", NO_MISSION, "NOOP REPAIR", 0),
        ("put_near", PALLET_THEN_ARM, "FACE_LEFT PLACE_MINER", 1),
        ("put_near", PALLET_THEN_ARM, "FACE_UP PLACE_MINER FACE_DOWN PLACE_MINER", 0),
        ("put_near", NO_MISSION, "PLACE_MINER", 0),
        ("ordered_pickup", PALLET_THEN_ARM, "FACE_UP PICKUP RIGHT PICKUP", 1),
        ("ordered_pickup", PALLET_THEN_ARM, "RIGHT PICKUP", 0),
        ("ordered_pickup", PALLET_THEN_ARM, "FACE_UP PICKUP DOWN PICKUP", 0),
        ("ordered_pickup", PALLET_THEN_ARM, "FACE_UP PICKUP PLACE_PALLET RIGHT PICKUP", 0),
    ],
)
def test_the_last_action_ends_the_mission_and_pays_if_right(name, mission, script, pay):
    actions = [Action[word] for word in script.split()]
    paid, ended = judge(room(mission), np.pad(actions, (0, 5 - len(actions))))[name]
    before = [0] * (len(actions) - 1)
    assert paid.tolist()[: len(actions)] == [*before, pay]
    assert ended.tolist()[: len(actions)] == [*before, 1]


def test_mission_rewards_are_bounded():
    for level in MISSIONS:
        space = factoriax.make(level, "sparse")[0].reward_space()
        assert (space.low, space.high) == (0, 1)


@functools.cache
def corridor_walks():
    """64 layouts, walked to the fork and then up. The second step tries to turn on the spot."""
    env, params = factoriax.make("memory_corridor", "shaped")
    actions = jnp.array([Action.RIGHT, Action.FACE_UP, *[Action.RIGHT] * 5, Action.UP])

    def walk(key):
        def step(state, action):
            obs, after, reward, terminated, info = env.step_env(key, state, action, params)
            seen = jnp.concatenate([obs, env.action_mask(after, params), reward[None]])
            return after, (seen, terminated, info["reward_terms"], env.action_mask(after, params))

        first = env.start(key, params)
        return first.map, *jax.lax.scan(step, first, actions)[1]

    return jax.device_get(quick_jit(jax.vmap(walk))(jax.random.split(jax.random.key(0), 64)))


def test_the_corridor_pays_for_the_branch_that_matches_the_cue():
    maps, _, terminated, terms, _ = corridor_walks()
    matches = maps[:, 1, 0] == maps[:, 0, -1]
    assert 20 < matches.sum() < 44
    assert np.array_equal(terms["task"].sum(axis=1), matches)
    assert terminated[:, -1].all() and not terminated[:, :-1].any()
    np.testing.assert_allclose(terms["shaping"] @ 0.99 ** np.arange(8), 0, atol=1e-6)


def test_the_corridor_leaves_nowhere_to_store_the_cue():
    maps, seen, _, _, masks = corridor_walks()
    assert np.array_equal(seen[:, 0, :-1], seen[:, 1, :-1]), "no clock, and no turning"
    assert (masks == (np.arange(len(Action)) <= Action.RIGHT)).all()
    for upper in np.unique(maps[:, 0, -1]):
        same_fork = seen[maps[:, 0, -1] == upper]
        assert len(np.unique(same_fork[:, 0], axis=0)) == 2, "the cue is seen at first"
        assert len(np.unique(same_fork[:, 2:-1], axis=0)) == 1
