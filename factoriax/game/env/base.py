"""What every environment provides, ours or adapted, and the stepping built on it."""

import abc
import functools
import importlib.util
import math
import types
from collections.abc import Callable
from typing import Any, Generic, Literal, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from factoriax.common.compiling import compiled_method
from factoriax.errors import InputError
from factoriax.game.engine.batching import anywhere, when
from factoriax.game.engine.names import numbered
from factoriax.game.engine.observations import IntegerView
from factoriax.game.engine.rewards import WeightedSum
from factoriax.game.engine.state import EnvState
from factoriax.game.env.spaces import Box, Discrete, space_of
from factoriax.game.levels.level import Level, Objective
from factoriax.trainer.caching.store import kept

State = TypeVar("State")
Params = TypeVar("Params")
T = TypeVar("T")
Info = dict[str, Any]
Obs = Any  # an array, or a dict of arrays
Kinds = tuple[int, ...]
Split = Literal["validation", "test", "fresh"]


# What an environment claims with each of these methods rests on how it does the others.
_RESTS_ON = {
    "integer_view": {"observe"},
    "steps_between_truncations": {"start", "first_state", "advance", "outcome"},
}


class View(NamedTuple):
    """How one of the four flat observations is laid out."""

    profile: str
    centred: bool
    height: int
    width: int


def strongly_typed(state: State, like: State | None = None) -> State:
    """Another library's state with fixed types, those of `like` if given, as loops require."""

    def fix(leaf: Any, model: Any) -> Array:
        return jnp.asarray(leaf, jnp.asarray(model).dtype)

    fixed: State = jax.tree.map(fix, state, state if like is None else like)
    return fixed


def for_gymnax(space: T) -> T:
    """Return the space, as an instance of gymnax's class too where gymnax is installed."""
    if importlib.util.find_spec("gymnax") is None:
        return space
    with jax.ensure_compile_time_eval():  # gymnax makes arrays as it is imported
        from factoriax.game.env.adapters.gymnax_spaces import converted
    return converted(space)


class _StepTakingNames:
    """A compiled step that also takes the game's actions by name, which `jit` cannot."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._compiled = compiled_method(method)
        functools.update_wrapper(self, method)

    def __call__(self, env: Any, key: Array, state: Any, action: Any, params: Any = None) -> Any:
        return self._compiled(env, key, state, env.action_number(action), params)

    def __get__(self, env: Any, owner: type | None = None) -> Any:
        return self if env is None else types.MethodType(self, env)

    def __getattr__(self, name: str) -> Any:
        """`lower` and jit's other methods. In `__dict__`, an outer `jit` would copy them."""
        return getattr(self._compiled, name)


def _taking_names(method: Callable[..., T]) -> Callable[..., T]:
    return _StepTakingNames(method)


class Outcome(NamedTuple):
    """The result of one step, before any reset.

    `info` has `score`, `success` and any `achievements`. In a team, `reward` and any
    `info["reward_terms"]` have a value for each player.
    """

    reward: Array
    terminated: Array
    truncated: Array
    info: Info


class Environment(abc.ABC, Generic[State, Params]):
    """What the trainer, the evaluation, replays and adapters see of any task.

    A subclass sets `num_actions` and `default_params`, and gives `start`, `advance` and `observe`.
    Everything else has a default. All three must be pure, and are written for one episode.
    """

    num_actions: int
    default_params: Params
    action_shape: tuple[int, ...] = ()  # `(players,)` in a team
    achievement_ids: tuple[str, ...] = ()
    reward_fn: Any = None
    level: Level | None = None  # the Factoriax level that it plays
    objective: Objective | None = None  # what its policies are ranked by, if it says
    test_set: str | None = None  # the name of the frozen tasks that `held_out` gives
    has_world: bool = False  # whether `world` gives a state of the game
    walks: bool = False  # whether it steers a player, with the game's actions under their numbers
    offers_done: bool = False  # whether the game's REPAIR says "done"
    is_direct: bool = True  # whether no wrapper stands between an action and the game's step

    def __init_subclass__(cls, **options: Any) -> None:
        """A subclass that replaces a method loses the claims on it that it does not renew."""
        super().__init_subclass__(**options)
        for claim, methods in _RESTS_ON.items():
            latest = next(vars(one) for one in cls.__mro__ if {claim, *methods} & vars(one).keys())
            if claim not in latest:
                setattr(cls, claim, getattr(Environment, claim))

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def players(self) -> int:
        """The number of players who act on each step."""
        return math.prod(self.action_shape)

    @property
    def reward_terms(self) -> tuple[str, ...]:
        """The keys of `info["reward_terms"]`."""
        return tuple(self.reward_fn.terms) if isinstance(self.reward_fn, WeightedSum) else ()

    @abc.abstractmethod
    def start(self, key: Array, params: Params) -> State:
        """Return the first state of an episode, drawn from the key."""

    @abc.abstractmethod
    def advance(
        self, key: Array, state: State, action: ArrayLike, params: Params
    ) -> tuple[State, Outcome]:
        """Return the next state and the outcome of an action. It neither observes nor resets."""

    @abc.abstractmethod
    def observe(self, state: State, params: Params) -> Obs:
        """Return what the agent sees of a state: an array, or a dict of arrays."""

    def action_mask(self, state: State, params: Params) -> Array:
        """Return `bool[num_actions]`, which is true for each legal action."""
        return jnp.ones(self.num_actions, bool)

    def time_limit(self, params: Params) -> int | None:
        """Return the most steps that an episode takes, if known. `params` must not be traced."""
        return None

    # Through any wrappers, to the game inside.

    @property
    def unwrapped(self) -> "Environment[Any, Params]":
        """The environment inside all the wrappers."""
        return self

    def unwrap(self, state: State) -> Any:
        """Return the part of a state that is `unwrapped`'s."""
        return state

    def world(self, state: State) -> EnvState:
        """Return the game's own state, to draw, record or read. It needs `has_world`."""
        raise InputError(f"{self.name} is not played on a Factoriax map.")

    def with_world(self, state: State, world: EnvState) -> State:
        """Return the state with the game's own replaced. It needs `walks`."""
        raise InputError(f"{self.name} has no player on a Factoriax map.")

    def as_player(self, state: State, player: ArrayLike) -> State:
        """Return a team's state, with this player as the one who observes."""
        return self.with_world(state, self.world(state).replace(selected_player=player))

    def for_each_player(
        self, function: Callable[[State, Params], T], state: State, params: Params
    ) -> T:
        """Return `function(state, params)`; in a team, stacked for each of its players in turn."""
        if not self.action_shape:
            return function(state, params)
        players = np.arange(self.players, dtype=np.int32)
        return jax.vmap(lambda player: function(self.as_player(state, player), params))(players)

    # What a network may assume.

    def view(self, params: Params) -> View | None:
        """Return the layout of the observation, if it is one of the four flat ones."""
        return None

    def integer_view(self, state: State, params: Params) -> IntegerView | None:
        """Return the whole numbers that the observation is made from, if it is made from no more.

        A decoder reads those in its place, which is much faster.
        """
        return None

    def possible_actions(self, of_game: Kinds, blocks: Kinds, machines: Kinds) -> Kinds:
        """Return the actions that can ever be legal, where the game can have these kinds."""
        return of_game

    # Where episodes start, in training and in a test.

    def prepare(self) -> None:
        """Do any slow work on the host that `start` needs. The trainer calls it first."""

    def stagger(self, state: State, share: ArrayLike, params: Params) -> State:
        """Return a first state with this share of its time used up, where that is possible."""
        return state

    def held_out(self, split: Split, count: int, seed: int) -> Any:
        """Return a batch of tasks to test on, or None if a test draws its starts from keys."""
        return None

    def start_on(self, task: Any) -> State:
        """Return the first state of an episode on one task. By default, a task is that state."""
        first: State = task
        return first

    def design(self, state: State) -> Any:
        """Return what an evaluation keeps of an episode's last state, as a tree of arrays."""
        return None

    def figures(self, designs: Any, scores: Any) -> dict[str, Any]:
        """Return any further figures of an evaluation, from each episode's design and score."""
        return {}

    # Ways to compile and run less.

    def for_own_states(self, params: Params) -> Params:
        """Return settings that act the same on states from `start`, and may compile to less."""
        return params

    def steps_between_truncations(self, params: Params) -> float:
        """Return the fewest steps from `start` to a truncation, which is infinite if there is none.

        `params` must not be traced.
        """
        return 1

    def scoring_late(self) -> Self:
        """Return a copy that may leave a costly score out of its outcomes.

        It then gives `info["unscored"]`, which `settle` takes for many steps at once.
        """
        return self

    def settle(self, unscored: Any, ended: Array) -> tuple[Array, Array]:
        """Return the score, which adds to the reward, and the success of a batch of steps."""
        return jnp.zeros(len(ended)), jnp.zeros_like(ended)

    # What users call.

    def action_number(self, action: Any) -> Any:
        """Return the number of an action, which with the game's actions may be given by name."""
        return numbered(action) if self.walks else action

    def action_space(self, params: Params | None = None) -> Discrete:
        """Return the space of one step's actions."""
        return for_gymnax(Discrete(self.num_actions, self.action_shape))

    def observation_space(self, params: Params | None = None) -> Any:
        """Return the space of observations: a `Box`, or a `Dict` of them."""
        obs, _ = self.shapes(params)
        is_flat = not isinstance(obs, dict) and self.view(self._or_default(params))
        return for_gymnax(space_of(obs, bool(is_flat)))

    def state_space(self, params: Params | None = None) -> Any:
        """Return the shape of each of a state's fields, with the range of its type."""
        return for_gymnax(space_of(self.shapes(params)[1]))

    def reward_space(self, params: Params | None = None) -> Box:
        """Return the bounds of one step's reward, which are infinite where none is known."""
        return Box(-math.inf, math.inf)

    def shapes(self, params: Params | None = None) -> tuple[Obs, State]:
        """Return the shapes of an observation and a state. It only traces, so JAX stays idle."""
        return kept(self._traced_shapes, self._or_default(params))

    def _traced_shapes(self, params: Params) -> tuple[Obs, State]:
        return jax.eval_shape(self.reset_env, jax.eval_shape(lambda: jax.random.key(0)), params)

    def _or_default(self, params: Params | None) -> Params:
        return self.default_params if params is None else params

    @compiled_method
    def reset(self, key: Array, params: Params | None = None) -> tuple[Obs, State]:
        """Return the first observation and state of an episode, drawn from the key."""
        params = self._or_default(params)
        state = self.start(key, params)
        return self.observe(state, params), state

    # What our own methods call: gymnax's vector wrapper puts a batched `reset` on the instance.
    reset_env = reset

    @_taking_names
    def step_env(
        self, key: Array, state: State, action: ArrayLike, params: Params | None = None
    ) -> tuple[Obs, State, Array, Array, Info]:
        """Return `obs, state, reward, terminated, info`, with no reset and no time limit."""
        params = self._or_default(params)
        state, outcome = self.advance(key, state, action, params)
        return self.observe(state, params), state, outcome.reward, outcome.terminated, outcome.info

    @_taking_names
    def step(
        self, key: Array, state: State, action: ArrayLike, params: Params | None = None
    ) -> tuple[Obs, State, Array, Array, Array, Info]:
        """Return `obs, state, reward, terminated, truncated, info` after an action.

        A finished episode is reset, and `info` still describes the one that ended.
        """
        params = self._or_default(params)
        step_key, reset_key = jax.random.split(key)
        state, (reward, terminated, truncated, info) = self.advance(step_key, state, action, params)
        final = self.observe(state, params)
        done = terminated | truncated

        def restart(current: tuple[Obs, State]) -> tuple[Obs, State]:
            fresh = self.reset_env(reset_key, params)
            return jax.tree.map(functools.partial(jnp.where, done), fresh, current)

        obs, state = when(anywhere(done), restart, (final, state))
        flags = {"terminated": terminated, "truncated": truncated}  # gymnax's `info` has these
        ending = {"final_observation": final, "discount": 1 - jnp.float32(terminated), **flags}
        return obs, state, reward, terminated, truncated, info | ending
