"""What every teacher provides."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.game.env.base import Environment

State = TypeVar("State")
Params = TypeVar("Params")
States: TypeAlias = Any  # an environment's state, with batch axes in front of each array


class SearchSettings(Protocol):
    """The `search.*` settings of a run."""

    @property
    def steps(self) -> int:
        """How many steps the search may simulate."""

    @property
    def aim(self) -> str:
        """Whether it looks for the `goal`, or for the highest `return`."""

    @property
    def layouts(self) -> int:
        """How many of the level's layouts it draws to solve."""


class Advice(NamedTuple):
    """What a teacher would do in one state.

    Attributes:
        action: The `int32` action.
        blueprint: On a factory task, the pieces of the finished factory, as `uint8[side, side]`.
            Any step towards it is as good as `action`.
    """

    action: Array
    blueprint: Array | None = None


class Request(NamedTuple):
    """What a run wants of a teacher that has to find its solutions first.

    Attributes:
        settings: The search's budget and aim.
        environments: How many rows the curriculum's bank has.
        stages: How many states of a solution each row holds.
        examples: The most steps to return for imitation.
        length: How many consecutive steps make one sequence of those examples.
    """

    settings: SearchSettings
    environments: int
    stages: int
    examples: int
    length: int


class Solutions(NamedTuple):
    """What a teacher found for a `Request`, in NumPy.

    Attributes:
        stages: `[environments, stages]` states along the solutions.
        states: `[N]` states to imitate in, where `N` is at most `examples`. They come in sequences,
            and the sequences are in no order.
        actions: `int32[N]`, the action that the solution takes in each.
        ended: `bool[N]`, true where that was an episode's last step.
        won: On how many layouts it reached the goal.
        layouts: How many different layouts it tried.
        steps: How many steps it simulated.
    """

    stages: States
    states: States
    actions: np.ndarray
    ended: np.ndarray
    won: int
    layouts: int
    steps: int


class Teacher:
    """A player that reads the true state, for an agent to imitate and to take start states from.

    A script or a task's solution can `advise` on any state, including the learner's own. A search
    cannot, and shows whole `solutions` before training instead. `teacher_of` picks one.

    Attributes:
        env: The environment that it plays, with its wrappers.
    """

    def __init__(self, env: Environment[State, Params]) -> None:
        self.env: Environment[Any, Any] = env

    def check_advice(self) -> None:
        """Raise an `InputError` if it cannot name this environment's actions."""

    def advise(self, state: State, params: Params) -> Advice:
        """Return what the selected player should do. It is pure, so it can run inside an update.

        Args:
            state: One state of `env`, with no batch axis.
            params: The parameters of `env`.

        Raises:
            TypeError: If this teacher only shows solutions.
        """
        raise TypeError(f"{type(self).__name__} shows solutions, and gives no advice.")

    def stages(self, starts: States, params: Params, count: int) -> States:
        """Return states that are evenly spaced along its solutions. It is pure.

        Args:
            starts: The `[B]` first states of the episodes to solve.
            params: The parameters of `env`.
            count: How many states of each solution to keep.

        Returns:
            `[B, count]` states, of which the first is the start. A teacher that gives no advice
                repeats the start, until `solutions` has found better ones.
        """
        return jax.tree.map(lambda leaf: jnp.repeat(leaf[:, None], count, 1), starts)

    def solutions(
        self, params: Params, seed: int, request: Request, report: Callable[..., None]
    ) -> Solutions:
        """Find solutions on the host, before training.

        Args:
            params: The parameters of `env`.
            seed: The seed of the member that will learn from them.
            request: How much to search, and what to return.
            report: It is called now and then with the steps simulated so far and the best plan.

        Raises:
            TypeError: If this teacher only gives advice.
        """
        raise TypeError(f"{type(self).__name__} gives advice, and shows no solutions.")
