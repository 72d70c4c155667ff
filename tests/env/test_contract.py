"""What the trainer, the evaluation, replays and adapters rely on, for every environment."""

import copy

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import factoriax
from examples.own_wrapper import ClippedRewards, StickyActions
from factoriax import SkillEnv, Wrapper
from factoriax.analysis import Recording
from factoriax.common.compiling import quick_jit
from factoriax.engine import Action, EnvState
from factoriax.errors import InputError
from factoriax.game.env.base import reward_terms_of, shapes_of
from factoriax.game.env.mixing import MixedObservation
from factoriax.game.env.wrappers import scoring_late, state_on, unwrap
from factoriax.plugins import require_shapes
from tests.toy import Toy


def level():
    return factoriax.make("go_to_machine")[0]


def team():
    return factoriax.make("team_relay", players=2)[0]


def factory(mode):
    return factoriax.make_factory("factory_haul", mode, tasks=2)[0]


def gymnax():
    from factoriax.game.env.adapters.gymnax import FromGymnax

    return FromGymnax("CartPole-v1")


def navix():
    from factoriax.game.env.adapters.navix import FromNavix

    return FromNavix("Navix-Empty-5x5-v0")


ENVIRONMENTS = {
    "level": level,
    "team": lambda: team().env,
    "stacked team": team,
    "blueprint": lambda: factory("blueprint"),
    "embodied": lambda: factory("embodied"),
    "own": Toy,
    "gymnax": gymnax,
    "navix": navix,
    "mixed": lambda: MixedObservation(level(), 3, ["go_to_machine", "mining"]),
    "skills": lambda: SkillEnv(level()),
    "skills of a stacked team": lambda: SkillEnv(team()),
    "skills over a wrapper": lambda: SkillEnv(StickyActions(factory("embodied"))),
    "wrappers on a team": lambda: ClippedRewards(StickyActions(team().env)),
    "wrappers on a blueprint": lambda: StickyActions(ClippedRewards(factory("blueprint"))),
    "wrappers on your own": lambda: StickyActions(StickyActions(Toy())),
}


QUICK = ("own", "wrappers on your own", "wrappers on a team")
GUARD = [pytest.mark.slow, pytest.mark.guard]


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else GUARD) for name in ENVIRONMENTS]
)
def test_it_keeps_the_contract(name):
    env = ENVIRONMENTS[name]()
    params, limit = env.default_params, env.time_limit(env.default_params)
    obs_like, state_like = shapes_of(env, params)

    def episode(key):
        """Random legal actions, with the rules that only tracing can check."""

        def one_step(state, key):
            obs, mask = env.observe(state, params), env.action_mask(state, params)
            require_shapes("Its observation", obs, obs_like)
            legal = jnp.broadcast_to(mask, (*env.action_shape, env.num_actions))
            action = jax.random.categorical(key, jnp.where(legal, 0.0, -jnp.inf))
            following, outcome = env.advance(key, state, action, params)
            require_shapes("Its state", following, state_like)
            require_shapes("Its reward", outcome.reward, action.astype(jnp.float32))
            require_shapes(
                "Its inner state", unwrap(env, state), shapes_of(env.unwrapped, params)[1]
            )
            assert isinstance(env.world(state), EnvState) if env.has_world else not env.walks
            assert set(outcome.info.get("reward_terms", ())) == set(reward_terms_of(env))
            ticks = (
                env.world(following).timestep - env.world(state).timestep if env.has_world else 1
            )
            fits = env.observation_space(params).contains(obs) & legal.any(axis=-1).all()
            return following, (outcome, fits, ticks)

        start = env.start(key, params)
        require_shapes("Its first state", start, state_like)
        require_shapes(
            "Its staggered state", env.capabilities.stagger(start, 0.5, params), state_like
        )
        return jax.lax.scan(one_step, start, jax.random.split(key, 6))[1]

    (reward, terminated, truncated, info), fits, ticks = quick_jit(episode)(jax.random.key(0))
    assert fits.all() and np.isfinite(reward).all() and np.all(ticks >= 1)
    assert terminated.shape == truncated.shape == info["score"].shape == info["success"].shape
    assert terminated.dtype == bool and not (terminated & truncated).any()
    assert limit is None or limit > 0
    if benchmark := env.capabilities.benchmark:
        assert benchmark.test_set and benchmark.held_out("test", 4, 0) is not None
    assert env.action_space().shape == env.action_shape and copy.copy(env).name == env.name


class Twice(Wrapper):
    def advance(self, key, state, action, params):
        state, _ = self.env.advance(key, state, action, params)
        return self.env.advance(key, state, action, params)


class Generous(Wrapper):
    def advance(self, key, state, action, params):
        state, outcome = self.env.advance(key, state, action, params)
        return state.replace(player_inventory=state.player_inventory + 1), outcome


class Blind(Wrapper):
    def observe(self, state, params):
        return 0 * self.env.observe(state, params)


def test_a_recording_holds_what_the_game_was_given_or_is_refused():
    env, params = factoriax.make("mining")
    actions = [Action.DOWN, Action.MINE, Action.LEFT]

    def recorded(wrapped):
        start = state_on(wrapped, env.reset(jax.random.key(0))[1])
        return Recording.from_actions(wrapped, params, start, actions).actions.tolist()

    assert recorded(StickyActions(env, chance=1)) == [Action.DOWN] * 3
    assert recorded(Twice(env)) == np.repeat(actions, 2).tolist()
    with pytest.raises(InputError, match="no recording can hold"):
        recorded(Generous(env))


def test_nothing_is_assumed_of_what_a_wrapper_overrides():
    env, blueprint = level(), factory("blueprint")
    view = env.capabilities.view(env.default_params)
    assert StickyActions(env).capabilities.view(env.default_params) == view is not None
    assert Blind(env).capabilities.view(env.default_params) is None
    assert scoring_late(clipped := ClippedRewards(blueprint)) is clipped
    assert scoring_late(blind := Blind(blueprint)).unwrapped != blind.unwrapped


def test_a_step_of_a_team_ends_with_its_first_skill():
    env = SkillEnv(team())
    _, state = env.reset(jax.random.key(0))
    info = env.step_env(jax.random.key(0), state, ["noop_x16", "noop_x4"])[-1]
    assert info["ticks"] == 4
