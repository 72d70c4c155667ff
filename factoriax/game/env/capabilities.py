"""The one record of what an environment can do beyond starting, stepping and observing.

An environment states its record in its `capabilities` property. A statement describes the methods
of the class that made it, so it can stop being true in a subclass. `Capabilities.inherited_by` is
the one place that decides what a subclass keeps.
"""

import dataclasses
import inspect
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from jax.typing import ArrayLike

from factoriax.game.engine.constants import BlockType
from factoriax.game.engine.names import numbered
from factoriax.game.engine.observations import IntegerView
from factoriax.game.engine.state import EnvState
from factoriax.game.env.spaces import Box

if TYPE_CHECKING:
    from factoriax.game.env.base import AnyEnvironment
    from factoriax.game.env.benchmark import Benchmark

# The state and the settings of the environment that a record describes. Each is a tree of arrays.
AnyState: TypeAlias = Any
AnyParams: TypeAlias = Any
Kinds: TypeAlias = tuple[int, ...]  # the numbers of some actions, blocks or machines
Keep: TypeAlias = Callable[..., Any]  # `keep(f, *args)` gives `f(*args)`, perhaps from a cache

TEAMMATE = BlockType.INVALID  # the block that a flat view shows where another player stands


class View(NamedTuple):
    """How one of the four built-in flat observations is laid out.

    `env.capabilities.view(params)` gives it.

    Attributes:
        profile: `"superficial"` or `"x_ray"`, which says what planes it has.
        centred: Whether it is a window round the player, and not the whole map.
        height: The number of rows in each plane.
        width: The number of columns in each plane.
    """

    profile: str
    centred: bool
    height: int
    width: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class Shortcuts:
    """Facts that let the trainer compile and run less. The defaults are right for any environment.

    Attributes:
        integer_view: `(state, params)` gives the whole numbers that the observation is made from,
            or None. A decoder reads those in place of the observation, which is much faster.
        narrow_params: `(params)` gives settings that act the same on every state that the
            environment itself can reach, and that may compile to less.
        steps_between_truncations: `(params)` gives the fewest steps from a start to a truncation,
            or infinity if there is never one. `params` must not be traced.
        scores_late: Whether the trainer may step `Benchmark.scoring_late` in its place.
    """

    integer_view: Callable[[AnyState, AnyParams], IntegerView | None] = lambda state, params: None
    narrow_params: Callable[[AnyParams], AnyParams] = lambda params: params
    steps_between_truncations: Callable[[AnyParams], float] = lambda params: 1
    scores_late: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class Capabilities:
    """What an environment can do. The defaults describe a game that has nothing to do with ours.

    To change it, override `Environment.capabilities` and return
    `super().capabilities.replace(...)`. The first four fields have a shorthand: an attribute of
    the same name, such as `walks = False` in the class.

    Attributes:
        has_world: Whether `Environment.world` gives a state of the game, to draw or record.
        walks: Whether it steers a player, and the game's actions have their usual numbers.
        offers_done: Whether the game's `REPAIR` action says "I am done".
        is_direct: Whether no wrapper stands between an action and the game's step.
        view: `(params)` gives the layout of the observation if that is one of the four built-in
            flat ones, and otherwise None. Our networks decode an observation that has a layout.
        possible_actions: `(actions, blocks, machines)` gives the actions that can ever be legal,
            where the game can have only these actions, blocks and machines.
        action_number: `(action)` gives the number of an action, or of a list of them, that may be
            given by name. It is used only if `walks` is true.
        reward_bounds: `(params)` gives the bounds of one step's reward.
        with_world: `(state, world)` gives the state with the game's own part replaced. It is None
            unless there is a player on a map.
        stagger: `(state, share, params)` gives a first state with this share of its time used up.
            By default the state is unchanged.
        prepare: `(keep)` does any slow work on the host that `start` needs. The trainer calls it
            before it compiles, and `keep(function, *arguments)` is a call through its cache.
        benchmark: The frozen tasks that it is tested on, if it has any.
        shortcuts: What makes training faster without changing its results.
    """

    has_world: bool = False
    walks: bool = False
    offers_done: bool = False
    is_direct: bool = True
    view: Callable[[AnyParams], View | None] = lambda params: None
    possible_actions: Callable[[Kinds, Kinds, Kinds], Kinds] = lambda actions, *_: actions
    action_number: Callable[[Any], Any] = numbered
    reward_bounds: Callable[[AnyParams], Box] = lambda params: Box(-math.inf, math.inf)
    with_world: Callable[[AnyState, EnvState], AnyState] | None = None
    stagger: Callable[[AnyState, ArrayLike, AnyParams], AnyState] = lambda state, *_: state
    prepare: Callable[[Keep], object] = lambda keep: None
    benchmark: "Benchmark[Any, Any, Any] | None" = None
    shortcuts: Shortcuts = Shortcuts()

    def replace(self, **changes: Any) -> "Capabilities":
        """Return a copy with these fields changed."""
        return dataclasses.replace(self, **changes)

    def with_shortcuts(self, **changes: Any) -> "Capabilities":
        """Return a copy with these fields of `shortcuts` changed."""
        return self.replace(shortcuts=dataclasses.replace(self.shortcuts, **changes))

    def inherited_by(self, env: "AnyEnvironment", author: type) -> "Capabilities":
        """Return what is still true of an environment whose class may be a subclass of `author`.

        Each field in the two tables below names the methods that it rests on. Where `env` has
        another function than `author` has for one of them, the field takes its safe value. Then
        any flag that `env` sets by the shorthand is applied.

        Args:
            env: The environment whose record is wanted.
            author: The class that stated this record, with its own methods in mind.
        """

        def rests_on_replaced(methods: tuple[str, ...]) -> bool:
            return any(_definition(env, name) is not _definition(author, name) for name in methods)

        lost = [name for name, methods in _SHORTCUTS_REST_ON.items() if rests_on_replaced(methods)]
        changes: dict[str, Any] = {}
        if env.unwrapped is not env:
            rules = _WRAPPER_FIELDS_REST_ON.items()
            changes = {name: safe for name, (methods, safe) in rules if rests_on_replaced(methods)}
        for flag in ("has_world", "walks", "offers_done"):
            if not isinstance(_definition(env, flag), Shorthand):
                changes[flag] = getattr(env, flag)
        if not isinstance(_definition(env, "is_direct"), Shorthand) and not env.is_direct:
            changes["is_direct"] = False  # it can be given up, but not claimed
        safe_shortcuts = {name: getattr(Shortcuts, name) for name in lost}
        return self.replace(**changes).with_shortcuts(**safe_shortcuts)


_SHORTCUTS_REST_ON = {
    "integer_view": ("observe",),
    "narrow_params": ("start", "advance"),  # these could add machines that the level never has
    "steps_between_truncations": ("start", "first_state", "advance", "outcome"),
    "scores_late": ("advance",),
}

# These are lost only by a wrapper. A subclass of a level's own environment is still that game.
_WRAPPER_FIELDS_REST_ON: dict[str, tuple[tuple[str, ...], object]] = {
    "view": (("observe",), Capabilities.view),
    "walks": (("action_mask",), False),
    "is_direct": (("advance",), False),
    "reward_bounds": (("advance",), Capabilities.reward_bounds),
}


def _definition(owner: object, name: str) -> object:
    """Return what an object or a class has under this name, without binding or evaluating it."""
    return inspect.getattr_static(owner, name, None)


class Shorthand:
    """An environment's attribute that reads a flag of its record, until a subclass sets it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, env: "AnyEnvironment | None", owner: type | None = None) -> Any:
        return self if env is None else getattr(env.capabilities, self._name)
