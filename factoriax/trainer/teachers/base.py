"""What every teacher provides."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.game.env.base import Environment


class Advice(NamedTuple):
    """What a teacher would do in one state."""

    action: Array
    blueprint: Array | None = None  # the finished factory, where any step towards it is as good


class Request(NamedTuple):
    """What a run wants of a teacher that has to find its solutions first."""

    settings: Any  # the config's `search` section
    environments: int
    stages: int
    examples: int
    length: int  # of a sequence of examples


class Solutions(NamedTuple):
    """What such a teacher has found, in NumPy."""

    stages: Any  # `[environments, stages]` states along them
    states: Any  # up to `examples` states, in sequences that are in no order
    actions: np.ndarray  # the one that it took in each
    ended: np.ndarray  # whether that was an episode's last
    won: int
    layouts: int
    steps: int  # that it simulated


class Teacher:
    """It is imitated through `advise`, on the learner's own states, or else through `solutions`."""

    def __init__(self, env: Environment[Any, Any]) -> None:
        self.env = env

    def check_advice(self) -> None:
        """Raise an `InputError` if it cannot name this environment's actions."""

    def advise(self, state: Any, params: Any) -> Advice:
        """Return what the selected player should do. It is pure, and takes one state."""
        raise TypeError(f"{type(self).__name__} shows solutions, and gives no advice.")

    def stages(self, starts: Any, params: Any, count: int) -> Any:
        """Return `[B, count]` states, evenly spaced along its solutions from a batch of starts.

        It is pure. By default they all stay at the start, until `solutions` gives others.
        """
        return jax.tree.map(lambda leaf: jnp.repeat(leaf[:, None], count, 1), starts)

    def solutions(
        self, params: Any, seed: int, request: Request, report: Callable[..., None]
    ) -> Solutions:
        """Return what it finds on the host before training, calling `report` as it goes."""
        raise TypeError(f"{type(self).__name__} gives advice, and shows no solutions.")
