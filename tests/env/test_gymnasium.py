"""Our levels under Gymnasium's own checker and wrappers."""

import copy
import subprocess
import sys

import jax
import numpy as np
import pytest

import factoriax
from examples.own_wrapper import StickyActions
from factoriax.errors import InputError
from factoriax.factories import FACTORY_LEVELS
from tests.env.test_copies import pickled
from tests.env.test_dict_observations import parts

gymnasium = pytest.importorskip("gymnasium")
vector = pytest.importorskip("gymnasium.wrappers.vector")

MINING = "factoriax.env.adapters.gymnasium:factoriax/mining-v0"
CLOCK = 3 * 9 + 3  # its place in a view of radius 1
WAIT = np.zeros(3, int)


def single(**options):
    return gymnasium.make(MINING, radius=1, **options)


def three(**options):
    return gymnasium.make_vec(MINING, 3, radius=1, **options)


def test_the_checker_passes():
    from gymnasium.utils.env_checker import check_env

    env = single().unwrapped
    check_env(env)
    _, info = env.reset(seed=0)
    assert info["action_mask"][env.action_space.sample(info["action_mask"])]


@pytest.mark.parametrize(("limit", "length"), [(None, 100), (-1, 100), (5, 5), (150, 150)])
def test_max_episode_steps_sets_the_limit_and_the_clock(limit, length):
    env = single(max_episode_steps=limit)
    for made in (env, gymnasium.make(env.spec)):
        made.reset(seed=0)
        steps = [made.step(0) for _ in range(length)]
        assert [step[3] for step in steps] == [False] * (length - 1) + [True]
        assert [steps[0][0][CLOCK], steps[-1][0][CLOCK]] == pytest.approx([1 / length, 1])


@pytest.mark.parametrize("duplicate", [pickled, copy.deepcopy])
@pytest.mark.parametrize(("make", "action"), [(single, 1), (three, WAIT + 1)])
def test_a_copy_goes_on_as_the_original_does(make, action, duplicate):
    env = make()
    env.reset(seed=0)
    env.step(action)
    twin = duplicate(env)
    np.testing.assert_equal(twin.step(action), env.step(action))
    np.testing.assert_equal(twin.reset(), env.reset())


@pytest.mark.parametrize("make", [single, three])
def test_copies_differ_unless_the_original_was_seeded(make):
    def next_layouts_agree(env):
        twins = pickled(env), pickled(env)
        return np.array_equal(*([twin.reset()[0] for _ in range(8)] for twin in twins))

    env = make()
    assert not next_layouts_agree(env)
    env.reset()
    assert not next_layouts_agree(env) and not next_layouts_agree(pickled(env))
    env.unwrapped.np_random = np.random.default_rng(0)
    assert next_layouts_agree(env)


def test_a_level_for_a_team_is_not_offered_to_one_player():
    from factoriax.env.adapters.gymnasium import GymnasiumEnv, GymnasiumVectorEnv

    missing = {
        n
        for n in (*factoriax.LEVELS, *FACTORY_LEVELS)
        if f"factoriax/{n}-v0" not in gymnasium.registry
    }
    assert missing == {"team_mining", "team_relay", "team_assembly"}
    for make in (GymnasiumEnv, lambda level: GymnasiumVectorEnv(level, 2)):
        with pytest.raises(InputError, match=r"for a team: use PettingZoo"):
            make("team_relay")
        with pytest.raises(InputError, match="takes one player"):
            make(factoriax.make("mining", players=2)[0])


def test_an_environment_takes_no_options_of_a_level():
    from factoriax.env.adapters.gymnasium import GymnasiumEnv

    with pytest.raises(InputError, match="takes no radius"):
        GymnasiumEnv(factoriax.make("mining")[0], radius=1)


OTHERS = {
    "blueprint": lambda: {"level": "factory_haul", "tasks": 4},
    "embodied": lambda: {"level": "factory_haul", "tasks": 4, "mode": "embodied", "radius": 1},
    "skills": lambda: {"level": factoriax.SkillEnv(factoriax.make("mining", radius=1)[0])},
    "wrapper": lambda: {"level": StickyActions(factoriax.make("mining", radius=1)[0])},
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", OTHERS)
def test_any_environment_works_singly_and_in_a_batch(kind):
    from gymnasium.utils.env_checker import check_env

    from factoriax.env.adapters.gymnasium import GymnasiumEnv, GymnasiumVectorEnv

    options = OTHERS[kind]() | {"max_episode_steps": 3, "render_mode": "rgb_array"}
    env, envs = GymnasiumEnv(**options), GymnasiumVectorEnv(num_envs=3, **options)
    check_env(env, skip_render_check=True)
    first, firsts = env.reset(seed=1)[0], envs.reset(seed=[0, 1, 2])[0]
    np.testing.assert_equal(jax.tree.map(lambda leaf: leaf[1], firsts), first)
    np.testing.assert_array_equal(envs.render()[1], env.render())
    for step in range(3):
        *_, terminated, truncated, info = env.step(0)
        obs, _, *ends, infos = envs.step(WAIT)
        assert (terminated or truncated) == (step == 2) and obs in envs.observation_space
        assert [end[1] for end in ends] == [terminated, truncated]
        np.testing.assert_array_equal(infos["action_mask"][1], info["action_mask"])
    assert terminated == (kind in ("blueprint", "embodied"))  # a factory is scored at its limit
    assert not np.any(envs.step(WAIT)[2:4])


class Noisy(factoriax.Wrapper):
    def advance(self, key, state, action, params):
        state, outcome = self.env.advance(key, state, action, params)
        return state, outcome._replace(reward=jax.random.uniform(key))


@pytest.mark.slow
def test_a_wrapper_draws_anew_on_each_step_and_the_same_from_a_seed():
    from factoriax.env.adapters.gymnasium import GymnasiumEnv

    env = GymnasiumEnv(Noisy(factoriax.make("mining", radius=1)[0]))

    def rewards(seed):
        env.reset(seed=seed)
        return [env.step(0)[1] for _ in range(4)]

    assert rewards(0) == rewards(0) and len({*rewards(0), *rewards(1)}) == 8


def test_a_batch_can_reset_in_the_same_step():
    envs = vector.RecordEpisodeStatistics(three(autoreset_mode="SameStep"))
    envs.reset(seed=0)
    for _ in range(100):
        obs, _, terminated, truncated, info = envs.step(WAIT)
    assert obs in envs.observation_space
    assert (truncated.all(), terminated.any()) == (True, False)
    assert (obs[:, CLOCK].tolist(), info["final_obs"][:, CLOCK].tolist()) == ([0] * 3, [1] * 3)
    assert (info["action_mask"].shape, info["episode"]["l"].tolist()) == ((3, 87), [100] * 3)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_a_batch_acts_as_gymnasiums_own_loop_over_single_environments(mode):
    ours = three(max_episode_steps=4, autoreset_mode=mode)
    theirs = three(
        max_episode_steps=4, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}
    )

    def play(envs):
        seen = [envs.reset(seed=[7, 1, 2])[0]]
        for index, actions in enumerate(np.random.default_rng(0).integers(0, 10, (20, 3))):
            obs, reward, terminated, truncated, info = envs.step(actions)
            last = info.pop("final_info", {})
            seen += [{k: v[truncated] for k, v in last.items() if "reward" not in k}]
            seen += [{k: v for k, v in info.items() if "reward" not in k and k != "final_obs"}]
            seen += [obs, reward, terminated, truncated]
            mask = np.array([index == 1, False, index == 6]) | (truncated & (mode == "Disabled"))
            if mask.any():
                seen.append(envs.reset(options={"reset_mask": mask})[0])
        return seen

    np.testing.assert_equal(play(ours), play(theirs))


@pytest.mark.slow
def test_one_seed_draws_the_layouts_of_vector_env():
    from factoriax.game.env.adapters.gymnasium_common import draw_key

    envs, random = three(max_episode_steps=1, autoreset_mode="SameStep"), np.random.default_rng(5)
    env, params = factoriax.make("mining", radius=1)
    plain, params = factoriax.VectorEnv(env, 3), params.replace(max_timesteps=np.int32(1))
    obs, batch = plain.reset(draw_key(random), params)
    np.testing.assert_array_equal(envs.reset(seed=5)[0], obs)
    obs, *_ = plain.step(draw_key(random), batch, WAIT, params)
    np.testing.assert_array_equal(envs.step(WAIT)[0], obs)


WRAPPERS = {
    "ClipReward": (-1, 1),
    "DtypeObservation": (np.float64,),
    "FlattenObservation": (),
    "NormalizeObservation": (),
    "NormalizeReward": (),
    "RescaleObservation": (np.float32(-1), np.float32(1)),
    "ReshapeObservation": ((1, *factoriax.make("mining", radius=1)[0].observation_space().shape),),
    "TransformAction": (np.zeros_like,),
    "TransformObservation": (np.sqrt,),
    "TransformReward": (np.negative,),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_by_default_a_wrapper_gives_what_it_does_on_gymnasiums_own_loop(name):
    def play(**options):
        envs = getattr(vector, name)(three(max_episode_steps=4, **options), *WRAPPERS[name])
        envs = vector.DictInfoToList(vector.RecordEpisodeStatistics(envs))
        seen = [envs.reset(seed=[7, 1, 2])]
        seen += map(envs.step, np.random.default_rng(0).integers(0, 10, (14, 3)))
        for *_, infos in seen:
            for info in infos:
                info.get("episode", {}).pop("t", None)  # the seconds that it took
        assert list(envs.env.length_queue) == [4] * 9
        return jax.tree.flatten(seen)

    (ours, our_keys), (theirs, their_keys) = play(), play(vectorization_mode="sync")
    assert our_keys == their_keys
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-5, atol=1e-7)


def test_a_batch_answers_for_each_environment_as_gymnasiums_own_loop_does():
    def answers(**options):
        envs = three(**options)
        envs.reset(seed=[7, 1, 2])
        envs.set_attr("label", ["a", "b", "c"])
        envs.set_attr("params", envs.get_attr("params")[0].replace(max_timesteps=np.int32(1)))
        truncated = envs.step(["face left", "mine", "noop"])[3]
        names = "label", "np_random_seed", "render_mode", "action_space", "observation_space"
        return truncated, envs.call("action_masks"), *map(envs.get_attr, names)

    np.testing.assert_equal(answers(), answers(vectorization_mode="sync"))
    with pytest.raises(AttributeError, match="have no colour"):
        three().get_attr("colour")


def test_a_spec_states_the_time_limit():
    for make in (single, three):
        limits = [make(**given).spec.max_episode_steps for given in ({}, {"max_episode_steps": 5})]
        assert limits == [100, 5]
    assert gymnasium.make_vec(three().spec).num_envs == 3


@pytest.mark.parametrize(("make", "action"), [(single, 0), (three, WAIT)])
def test_nothing_works_before_a_reset(make, action):
    env = make(render_mode="rgb_array").unwrapped
    for call in (env.render, env.action_masks, lambda: env.step(action)):
        with pytest.raises(gymnasium.error.ResetNeeded):
            call()


def test_a_batch_draws_each_environment():
    envs, env = three(render_mode="rgb_array"), single(render_mode="rgb_array")
    envs.reset(seed=[1, 2, 3])
    env.reset(seed=2)
    same = [np.array_equal(frame, env.render()) for frame in envs.render()]
    assert same == [False, True, False]


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_dict_observations(mode):
    from gymnasium.utils.env_checker import check_env

    check_env(gymnasium.make(MINING, observation=parts).unwrapped)
    envs = three(observation=parts, max_episode_steps=1, autoreset_mode=mode)
    if mode == "NextStep":
        envs = vector.FilterObservation(envs, ["clock"])
    envs.reset(seed=0)
    obs, *_, info = envs.step(WAIT)
    assert obs in envs.observation_space
    assert (obs["clock"][0] if mode == "NextStep" else info["final_obs"][0]["clock"]) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: three(autoreset_mode="next"), "Unknown autoreset_mode"),
        (lambda: three(render_mode="ansi"), "Unknown render_mode"),
        (lambda: three(max_episode_steps=0), "max_episode_steps must be from 1"),
        (lambda: three(discount=1.5), "discount must be a number from 0 to 1"),
        (lambda: three().set_attr("render_mode", [None, None, "rgb_array"]), "for each"),
        (lambda: three().reset(seed=[1, 2]), "a list of 3"),
        (lambda: three().reset(options={"reset_mask": [1, 0, 0]}), "3 booleans"),
        (lambda: three().reset(options={"reset_mask": WAIT > 0}), "first reset"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_an_unknown_reset_option_is_not_silent():
    for env in (single(), three()):
        with pytest.warns(UserWarning, match="ignores the options .'mask'"):
            env.reset(options={"mask": True})


WORKERS = f"""
import gymnasium, jax

def attempt(context):
    options = dict(radius=1, vector_kwargs=dict(context=context))
    envs = gymnasium.make_vec({MINING!r}, 2, "async", **options)
    try:
        envs.reset(seed=0)
        print(len(envs.step([1, 2])[0]))
    except ValueError as error:
        print("spawn" in str(error))
    envs.close()

if __name__ == "__main__":
    attempt("fork")
    jax.numpy.zeros(1)
    attempt("fork")
    attempt("spawn")
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_async_workers_step_or_say_why_they_cannot(tmp_path):
    (script := tmp_path / "workers.py").write_text(WORKERS, encoding="utf-8")
    done = subprocess.run([sys.executable, script], capture_output=True, timeout=600, check=True)
    assert done.stdout.split() == [b"2", b"True", b"2"]
