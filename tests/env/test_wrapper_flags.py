"""What a wrapper says of itself is believed, even where it is the default."""

import pytest

import factoriax
from factoriax.errors import InputError

OFF = {
    "walks": False,
    "has_world": False,
    "offers_done": False,
    "is_direct": False,
    "level": None,
    "reward_fn": None,
    "achievement_ids": (),
    "objective": None,
}


def env_with(flag):
    if flag == "objective":
        return factoriax.make_factory("factory_haul")[0]
    return factoriax.make("go_to_machine" if flag == "offers_done" else "fill_pallet")[0]


@pytest.mark.parametrize("flag", OFF)
def test_a_wrapper_turns_a_flag_off(flag):
    class Early(factoriax.Wrapper):
        def __init__(self, env):
            setattr(self, flag, OFF[flag])
            super().__init__(env)

    env, declared = env_with(flag), type("Off", (factoriax.Wrapper,), {flag: OFF[flag]})
    assert getattr(factoriax.Wrapper(env), flag) == getattr(env, flag) != OFF[flag]
    for wrapper in (declared, type("Child", (declared,), {}), Early):
        assert getattr(wrapper(env), flag) == OFF[flag]
        assert getattr(factoriax.Wrapper(wrapper(env)), flag) == OFF[flag]


def test_skills_refuse_a_wrapper_that_does_not_walk():
    class Renumbered(factoriax.Wrapper):
        walks = False

    with pytest.raises(InputError, match="no player who takes the game's actions"):
        factoriax.SkillEnv(Renumbered(env_with("walks")))
