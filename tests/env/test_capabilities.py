"""What an environment says that it can do, and what a wrapper or a subclass keeps of that."""

import dataclasses
import inspect

import jax
import pytest

import factoriax
from factoriax.errors import InputError
from factoriax.game.env.base import narrow_params, shapes_of
from factoriax.game.env.blueprint import BlueprintEnv
from factoriax.game.env.mixing import MixedObservation
from factoriax.game.env.wrappers import scoring_late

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
        if isinstance(OFF[flag], bool):
            assert getattr(wrapper(env).capabilities, flag) is False


def test_skills_refuse_a_wrapper_that_does_not_walk():
    class Renumbered(factoriax.Wrapper):
        walks = False

    with pytest.raises(InputError, match="no player who takes the game's actions"):
        factoriax.SkillEnv(Renumbered(env_with("walks")))


def test_the_core_has_at_most_28_public_names():
    names = {*dir(factoriax.Environment), *inspect.get_annotations(factoriax.Environment)}
    assert len([name for name in names if not name.startswith("_")]) <= 28


def test_the_record_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        env_with("walks").capabilities.walks = False


def claims_of(env):
    """Return the names of all that the environment claims beyond the safe defaults."""
    record, params = env.capabilities, env.default_params
    shortcuts = record.shortcuts
    held = {
        "walks": record.walks,
        "is_direct": record.is_direct,
        "view": record.view(params),
        "bounds": env.reward_space().high < float("inf"),
        "integers": jax.eval_shape(shortcuts.integer_view, shapes_of(env)[1], params) is not None,
        "narrow": narrow_params(env, params) is not params,
        "steps": shortcuts.steps_between_truncations(params) > 1,
    }
    return {name for name, holds in held.items() if holds}


def overriding(base, method):
    return type("Changed", (base,), {method: lambda *given: getattr(base, method)(*given)})


BOUNDED = "time_cost"  # a reward whose bounds are known
ALL = {"walks", "is_direct", "view", "bounds", "integers", "narrow", "steps"}


@pytest.mark.parametrize(
    ("method", "shortcuts", "others"),
    [
        ("observe", {"integers"}, {"view"}),
        ("advance", {"narrow", "steps"}, {"is_direct", "bounds"}),
        ("action_mask", set(), {"walks"}),
        ("start", {"narrow", "steps"}, set()),
        ("time_limit", set(), set()),
    ],
)
def test_overriding_a_method_loses_what_rests_on_it_and_no_more(method, shortcuts, others):
    env, _ = factoriax.make("fill_pallet", BOUNDED)
    wrapper = overriding(factoriax.Wrapper, method)(env)
    subclass = overriding(factoriax.FactoriaxEnv, method)("fill_pallet", reward_fn=BOUNDED)
    assert claims_of(env) == ALL
    assert claims_of(wrapper) == claims_of(factoriax.Wrapper(wrapper)) == ALL - shortcuts - others
    assert claims_of(subclass) == claims_of(factoriax.Wrapper(subclass)) == ALL - shortcuts


def test_our_wrappers_keep_what_they_say_but_their_subclasses_do_not():
    env, _ = factoriax.make("fill_pallet", BOUNDED)
    team = factoriax.make("fill_pallet", BOUNDED, players=2)[0].env
    assert claims_of(team) == claims_of(MixedObservation(env, 1, [])) == ALL
    assert claims_of(factoriax.SkillEnv(env)) == ALL - {"is_direct"}
    changed = overriding(factoriax.SkillEnv, "observe")(env)
    assert claims_of(changed) == ALL - {"is_direct", "view", "integers"}


def test_a_wrapper_keeps_a_field_by_saying_so():
    class Masked(overriding(overriding(factoriax.Wrapper, "observe"), "action_mask")):
        walks = True

        @property
        def capabilities(self):
            return super().capabilities.replace(view=self.env.capabilities.view)

    assert claims_of(Masked(factoriax.make("fill_pallet", BOUNDED)[0])) == ALL - {"integers"}


def test_a_wrapper_that_changes_a_step_cannot_claim_to_be_direct():
    class Bold(overriding(factoriax.Wrapper, "advance")):
        is_direct = True

    assert not Bold(env_with("walks")).capabilities.is_direct


def test_a_factory_whose_step_is_overridden_is_shown_its_true_scores():
    plain, changed = (
        kind("factory_haul") for kind in (BlueprintEnv, overriding(BlueprintEnv, "advance"))
    )
    assert scoring_late(plain) != plain and scoring_late(changed) is changed
    assert factoriax.Wrapper(changed).capabilities.benchmark.test_set == "factories-v1"
