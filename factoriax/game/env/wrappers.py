"""Environments that are made from another, and change one thing about it."""

import copy
from typing import Any, NamedTuple, Self

import jax
from jax import Array
from jax.typing import ArrayLike

from factoriax.game.engine.observations import IntegerView
from factoriax.game.engine.state import EnvState
from factoriax.game.env.base import Environment, Kinds, Obs, Outcome, View
from factoriax.game.env.equality import EqualByParts
from factoriax.game.env.spaces import Box

# What a wrapper takes over as it is, unless it sets its own.
_SHARED = (
    *("num_actions", "default_params", "action_shape", "achievement_ids", "reward_fn", "level"),
    *("objective", "test_set", "has_world", "offers_done"),
    *("time_limit", "prepare", "held_out", "settle"),
)


class Wrapper(EqualByParts, Environment[Any, Any]):
    """Passes everything on to `env`. A subclass overrides `advance`, `observe` or `action_mask`.

    Its state is `env`'s. For one that remembers something, subclass `StatefulWrapper`.
    """

    def __init__(self, env: Environment[Any, Any]) -> None:
        self.env = env
        for name in _SHARED:
            if not self._overrides(name):
                setattr(self, name, getattr(env, name))
        # What a subclass overrides, the trainer may no longer assume.
        if not self._overrides("walks"):
            self.walks = env.walks and not self._overrides("action_mask")
        if self.is_direct:  # it may give this up, but cannot claim it
            self.is_direct = env.is_direct and not self._overrides("advance")

    def _overrides(self, name: str) -> bool:
        """Whether the wrapper defines this name, even if with the value that is the default."""
        subclasses = (cls for cls in type(self).__mro__ if cls not in Wrapper.__mro__)
        return any(name in vars(owner) for owner in (self, *subclasses))

    def inner_state(self, state: Any) -> Any:
        """Return the part of a state that is `env`'s."""
        return state

    def with_inner(self, state: Any, inner: Any) -> Any:
        """Return the state with `env`'s part replaced."""
        return inner

    def first_state(self, inner: Any) -> Any:
        """Return the first state of an episode, from `env`'s."""
        return inner

    def start(self, key: Array, params: Any) -> Any:
        return self.first_state(self.env.start(key, params))

    def advance(
        self, key: Array, state: Any, action: ArrayLike, params: Any
    ) -> tuple[Any, Outcome]:
        inner, outcome = self.env.advance(key, self.inner_state(state), action, params)
        return self.with_inner(state, inner), outcome

    def observe(self, state: Any, params: Any) -> Obs:
        return self.env.observe(self.inner_state(state), params)

    def action_mask(self, state: Any, params: Any = None) -> Array:
        return self.env.action_mask(self.inner_state(state), self._or_default(params))

    @property
    def name(self) -> str:
        return self.env.name

    @property
    def unwrapped(self) -> Environment[Any, Any]:
        return self.env.unwrapped

    def unwrap(self, state: Any) -> Any:
        return self.env.unwrap(self.inner_state(state))

    def world(self, state: Any) -> EnvState:
        return self.env.world(self.inner_state(state))

    def with_world(self, state: Any, world: EnvState) -> Any:
        return self.with_inner(state, self.env.with_world(self.inner_state(state), world))

    def view(self, params: Any) -> View | None:
        return None if self._overrides("observe") else self.env.view(params)

    def integer_view(self, state: Any, params: Any) -> IntegerView | None:
        return self.env.integer_view(self.inner_state(state), params)

    def possible_actions(self, of_game: Kinds, blocks: Kinds, machines: Kinds) -> Kinds:
        if not self.walks:
            return tuple(range(self.num_actions))
        return self.env.possible_actions(of_game, blocks, machines)

    def stagger(self, state: Any, share: ArrayLike, params: Any) -> Any:
        return self.with_inner(state, self.env.stagger(self.inner_state(state), share, params))

    def start_on(self, task: Any) -> Any:
        return self.first_state(self.env.start_on(task))

    def for_own_states(self, params: Any) -> Any:
        # A wrapper that edits states may add machines that the level itself never has.
        edits = self._overrides("start") or self._overrides("advance")
        return params if edits else self.env.for_own_states(params)

    def steps_between_truncations(self, params: Any) -> float:
        return self.env.steps_between_truncations(params)

    def scoring_late(self) -> Self:
        """A wrapper that reads or changes outcomes must be shown the true ones."""
        if not self.is_direct or (late := self.env.scoring_late()) is self.env:
            return self
        twin = copy.copy(self)
        twin.env = late
        return twin

    def action_number(self, action: Any) -> Any:
        return self.env.action_number(action) if self.walks else action

    def reward_space(self, params: Any = None) -> Box:
        changed = self._overrides("advance")
        return super().reward_space(params) if changed else self.env.reward_space(params)

    def _traced_shapes(self, params: Any) -> tuple[Obs, Any]:
        state = jax.eval_shape(self.first_state, self.env.shapes(params)[1])
        return jax.eval_shape(self.observe, state, params), state


class WrapperState(NamedTuple):
    """The state of a `StatefulWrapper`: that of the environment inside, and its own carry."""

    inner: Any
    carry: Any


class StatefulWrapper(Wrapper):
    """A wrapper that remembers something. Its state is a `WrapperState`."""

    def initial_carry(self, inner: Any) -> Any:
        """Return any tree of arrays to begin an episode with, from `env`'s first state."""
        return ()

    def inner_state(self, state: WrapperState) -> Any:
        return state.inner

    def with_inner(self, state: WrapperState, inner: Any) -> WrapperState:
        return state._replace(inner=inner)

    def first_state(self, inner: Any) -> WrapperState:
        return WrapperState(inner, self.initial_carry(inner))
