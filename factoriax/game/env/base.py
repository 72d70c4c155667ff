"""What every environment provides, ours or adapted, and the stepping that is built on it."""

import abc
import functools
import importlib.util
import math
import types
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from factoriax.common.compiling import compiled_method
from factoriax.errors import InputError
from factoriax.game.engine.batching import anywhere, replace_flagged, when
from factoriax.game.engine.rewards import WeightedSum
from factoriax.game.engine.state import EnvState
from factoriax.game.env.capabilities import Capabilities, Shorthand
from factoriax.game.env.spaces import Box, Dict, Discrete, space_of
from factoriax.game.levels.level import Level, Objective

State = TypeVar("State")
Params = TypeVar("Params")
T = TypeVar("T")

# Type checkers cannot follow JAX's trees, so these two names say what each one holds.
Obs: TypeAlias = Any  # an array, or a dict of arrays
Info: TypeAlias = dict[str, Any]  # arrays, and dicts of arrays; see `Outcome`


class Outcome(NamedTuple):
    """The result of one step of one episode, before any reset.

    Attributes:
        reward: `float32[]`, or `float32[players]` in a team.
        terminated: `bool[]`. The episode has reached its own end, and nothing follows.
        truncated: `bool[]`. The time limit has cut the episode short, so a learner may bootstrap
            from its last observation. It is never true together with `terminated`.
        info: A dict of arrays. It must have `score` (`float32[]`) and `success` (`bool[]`), which
            are reported on an episode's last step. If the environment has `achievement_ids`, it
            has `achievements`, a `bool` vector that begins with one entry for each. A reward that
            is a weighted sum adds `reward_terms`, a dict whose values are shaped like `reward`.
    """

    reward: Array
    terminated: Array
    truncated: Array
    info: Info


class _StepTakingNames:
    """A compiled step that also takes the game's actions by name, which `jit` cannot."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._compiled = compiled_method(method)
        functools.update_wrapper(self, method)

    def __call__(self, env: Any, key: Array, state: Any, action: Any, params: Any = None) -> Any:
        return self._compiled(env, key, state, action_number(env, action), params)

    def __get__(self, env: Any, owner: type | None = None) -> Any:
        return self if env is None else types.MethodType(self, env)

    def __getattr__(self, name: str) -> Any:
        """Find `lower` and jit's other methods. In `__dict__`, an outer `jit` would copy them."""
        return getattr(self._compiled, name)


def _taking_names(method: Callable[..., T]) -> Callable[..., T]:
    return _StepTakingNames(method)


class Environment(abc.ABC, Generic[State, Params]):
    """What the trainer, the evaluation, replays and adapters see of any task.

    A subclass sets `num_actions` and `default_params`, and defines `start`, `advance` and
    `observe`. Those three must be pure, and are written for one episode: the trainer batches them
    with `vmap`. Everything else has a default. `State` and `Params` are trees of arrays.

    Attributes:
        num_actions: The number of actions, which are the whole numbers from 0.
        default_params: The settings that are used where a method is given none.
        action_shape: The shape of one step's action and reward: `()`, or `(players,)` in a team.
        achievement_ids: The names of the first entries of `info["achievements"]`.
        reward_fn: The function that pays the rewards, if there is one to show.
        level: The Factoriax level that it plays, or None for a factory task or another game.
        objective: The metric that its policies are ranked by, or None to leave it to the trainer.
        has_world: Shorthand for the field of `capabilities`. A subclass may set it.
        walks: Likewise.
        offers_done: Likewise.
        is_direct: Likewise.
    """

    num_actions: int
    default_params: Params
    action_shape: tuple[int, ...] = ()
    achievement_ids: tuple[str, ...] = ()
    reward_fn: Any = None  # its arguments depend on the game
    level: Level | None = None
    objective: Objective | None = None

    has_world = cast(bool, Shorthand())
    walks = cast(bool, Shorthand())
    offers_done = cast(bool, Shorthand())
    is_direct = cast(bool, Shorthand())

    # What a subclass defines.

    @abc.abstractmethod
    def start(self, key: Array, params: Params) -> State:
        """Return the first state of an episode.

        Args:
            key: The random key that the episode's layout is drawn from.
            params: The environment's settings.
        """

    @abc.abstractmethod
    def advance(
        self, key: Array, state: State, action: ArrayLike, params: Params
    ) -> tuple[State, Outcome]:
        """Take one action. This neither observes nor resets.

        Args:
            key: A random key for this step alone.
            state: The episode's state before the action.
            action: An integer of shape `action_shape`.
            params: The environment's settings.

        Returns:
            The next state, with the same shapes and types as `state`, and the step's `Outcome`.
        """

    @abc.abstractmethod
    def observe(self, state: State, params: Params) -> Obs:
        """Return what the agent sees of a state: an array, or a dict of arrays."""

    def action_mask(self, state: State, params: Params) -> Array:
        """Return `bool[num_actions]`, which is true for each legal action. By default all are."""
        return jnp.ones(self.num_actions, bool)

    def time_limit(self, params: Params) -> int | None:
        """Return the most steps that an episode takes, if known. `params` must not be traced."""
        return None

    @property
    def name(self) -> str:
        """What metrics and error messages call it. By default it is the name of the class."""
        return type(self).__name__

    @property
    def capabilities(self) -> Capabilities:
        """The record of what it can do, which decides the features and shortcuts that it gets."""
        return Capabilities().inherited_by(self, Environment)

    @property
    def unwrapped(self) -> "Environment[Any, Params]":
        """The environment inside all the wrappers, which is this one if it is no wrapper."""
        return self

    def world(self, state: State) -> EnvState:
        """Return the game's own state from under any wrappers, to draw, record or read.

        Raises:
            InputError: If the environment is not played on a map, so that `has_world` is false.
        """
        raise InputError(f"{self.name} is not played on a Factoriax map.")

    # What users call. It is gymnax's interface, and `params` defaults to `default_params`.

    def action_space(self, params: Params | None = None) -> Discrete:
        """Return the space of one step's actions, whose shape is `action_shape`."""
        return for_gymnax(Discrete(self.num_actions, self.action_shape))

    def observation_space(self, params: Params | None = None) -> Any:
        """Return the space of observations: a `Box`, or a `Dict` of them."""
        return for_gymnax(observation_space_of(self, params))

    def state_space(self, params: Params | None = None) -> Any:
        """Return a `Dict` with the shape of each of a state's fields and the range of its type."""
        return for_gymnax(space_of(shapes_of(self, params)[1]))

    def reward_space(self, params: Params | None = None) -> Box:
        """Return the bounds of one step's reward, which are infinite where none is known."""
        return self.capabilities.reward_bounds(params)

    @compiled_method
    def reset(self, key: Array, params: Params | None = None) -> tuple[Obs, State]:
        """Begin an episode.

        Args:
            key: The random key that the episode's layout is drawn from.
            params: The environment's settings.

        Returns:
            The first observation and the first state.
        """
        params = self._or_default(params)
        state = self.start(key, params)
        return self.observe(state, params), state

    # Our own methods call this name, since gymnax's vector wrapper replaces an instance's `reset`.
    reset_env = reset

    @_taking_names
    def step_env(
        self, key: Array, state: State, action: ArrayLike, params: Params | None = None
    ) -> tuple[Obs, State, Array, Array, Info]:
        """Take one action, without resetting and without reporting the time limit.

        It takes the arguments of `step`.

        Returns:
            `obs, state, reward, terminated, info`, of which the last three are an `Outcome`'s.
        """
        params = self._or_default(params)
        state, outcome = self.advance(key, state, action, params)
        return self.observe(state, params), state, outcome.reward, outcome.terminated, outcome.info

    @_taking_names
    def step(
        self, key: Array, state: State, action: ArrayLike, params: Params | None = None
    ) -> tuple[Obs, State, Array, Array, Array, Info]:
        """Take one action, and begin a new episode if this one ends.

        Args:
            key: A random key, for the step and for the next episode's layout.
            state: The state from `reset` or from the previous step.
            action: An integer of shape `action_shape`. If the environment `walks`, it may also be
                a name such as `"face left"`, or a list with a name for each player.
            params: The environment's settings.

        Returns:
            `obs, state, reward, terminated, truncated, info`. After an end, `obs` and `state` are
            the new episode's, while the rest describe the step that ended the old one. `info` is
            the `Outcome`'s, with `final_observation`, the observation before any reset, and
            gymnax's `discount`, `terminated` and `truncated`.
        """
        params = self._or_default(params)
        step_key, reset_key = jax.random.split(key)
        state, (reward, terminated, truncated, info) = self.advance(step_key, state, action, params)
        final = self.observe(state, params)
        obs, state = auto_reset(
            terminated | truncated, lambda _: self.reset_env(reset_key, params), (final, state)
        )
        flags = {"terminated": terminated, "truncated": truncated}
        ending = {"final_observation": final, "discount": 1 - jnp.float32(terminated), **flags}
        return obs, state, reward, terminated, truncated, info | ending

    def _or_default(self, params: Params | None) -> Params:
        return self.default_params if params is None else params

    def _trace_shapes(self, params: Params) -> tuple[Obs, State]:
        """Do the work of `shapes_of`. An environment whose `start` is costly has a cheaper way."""
        return jax.eval_shape(self.reset_env, jax.eval_shape(lambda: jax.random.key(0)), params)


AnyEnvironment: TypeAlias = Environment[Any, Any]


def auto_reset(ended: Array, draw: Callable[[Array], T], current: T) -> T:
    """Return episodes with new ones in place of those that have ended.

    A CPU draws only when an episode has ended. An accelerator would wait for the host to ask
    whether one has, so it always draws, and discards what it does not need.

    Args:
        ended: `bool[B]` for a batch, or `bool[]` for one episode.
        draw: Gives new episodes for the rows with these indices. For one episode, the index is 0.
        current: The episodes after a step, as a tree like the one that `draw` gives.
    """
    if jnp.ndim(ended):
        return replace_flagged(ended, draw, current)

    def replace(episode: T) -> T:
        chosen: T = jax.tree.map(functools.partial(jnp.where, ended), draw(jnp.int32(0)), episode)
        return chosen

    return when(anywhere(ended), replace, current)


def shapes_of(env: Environment[State, Params], params: Params | None = None) -> tuple[Obs, State]:
    """Return the shapes and types of an observation and a state. It traces, and runs nothing."""
    return env._trace_shapes(env._or_default(params))


def observation_space_of(
    env: Environment[State, Params], params: Params | None = None
) -> Box | Dict:
    """Return `env.observation_space(params)` without importing gymnax, which would start JAX."""
    obs, _ = shapes_of(env, params)
    is_flat_view = not isinstance(obs, dict) and env.capabilities.view(env._or_default(params))
    return space_of(obs, unit=bool(is_flat_view))


def narrow_params(env: Environment[State, Params], params: Params) -> Params:
    """Return settings that may compile to less, for states that `env` itself has reached."""
    narrowed: Params = env.capabilities.shortcuts.narrow_params(params)
    return narrowed


def reward_terms_of(env: AnyEnvironment) -> tuple[str, ...]:
    """Return the keys of `info["reward_terms"]`. There are none unless the reward is a sum."""
    return tuple(env.reward_fn.terms) if isinstance(env.reward_fn, WeightedSum) else ()


def action_number(env: AnyEnvironment, action: Any) -> Any:
    """Return an action, or a list of them, with numbers in place of any names that `env` knows."""
    if not isinstance(action, str | list | tuple):
        return action
    capabilities = env.capabilities
    return capabilities.action_number(action) if capabilities.walks else action


def players_of(env: AnyEnvironment) -> int:
    """Return the number of players who act on each step."""
    return math.prod(env.action_shape)


def with_world(env: Environment[State, Params], state: State, world: EnvState) -> State:
    """Return the state with the game's own part replaced.

    Raises:
        InputError: If the environment has no player on a map.
    """
    if (replace := env.capabilities.with_world) is None:
        raise InputError(f"{env.name} has no player on a Factoriax map.")
    replaced: State = replace(state, world)
    return replaced


def as_player(env: Environment[State, Params], state: State, player: ArrayLike) -> State:
    """Return a team's state, with this player as the one who observes."""
    return with_world(env, state, env.world(state).replace(selected_player=player))


def for_each_player(
    env: Environment[State, Any], function: Callable[[State, Any], T], state: State, params: Any
) -> T:
    """Return `function(state, params)`. In a team, it is stacked for each player in turn."""
    if not env.action_shape:
        return function(state, params)
    players = np.arange(players_of(env), dtype=np.int32)
    return jax.vmap(lambda player: function(as_player(env, state, player), params))(players)


def strongly_typed(state: State, like: State | None = None) -> State:
    """Return a tree with fixed types, as a loop requires. They are those of `like`, if given."""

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
