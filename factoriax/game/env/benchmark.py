"""What an environment offers beyond its episodes if it is a benchmark, with frozen tasks."""

from typing import TYPE_CHECKING, Literal, Protocol, TypeVar

import numpy as np
from jax import Array

if TYPE_CHECKING:
    from factoriax.game.env.base import AnyEnvironment

State = TypeVar("State")
Task = TypeVar("Task")
Design = TypeVar("Design")

Split = Literal["validation", "test", "fresh"]


class Benchmark(Protocol[State, Task, Design]):
    """A set of tasks that every policy is tested on, and the way in which they are scored.

    An environment names its benchmark in `Capabilities.benchmark`, and wrappers pass that on
    unchanged. So `State` is always the state of the environment inside all the wrappers. `Task`
    and `Design` are trees of arrays.

    Attributes:
        test_set: The name of the frozen tasks, which is reported beside every result.
    """

    test_set: str

    def held_out(self, split: Split, count: int, seed: int) -> Task:
        """Return a batch of tasks that training never sees.

        Args:
            split: One of the two frozen sets, or `"fresh"` for newly drawn tasks.
            count: How many fresh tasks to draw. A frozen set is always returned whole.
            seed: What the fresh tasks are drawn from.
        """

    def start_on(self, task: Task) -> State:
        """Return the first state of an episode on one task."""

    def design(self, state: State) -> Design:
        """Return what an evaluation keeps of an episode's last state."""

    def figures(self, designs: Design, scores: np.ndarray) -> dict[str, object]:
        """Return an evaluation's further figures, from its `[N]` designs and their scores."""

    def scoring_late(self) -> "AnyEnvironment":
        """Return a copy of the environment that may leave a costly score out of its outcomes.

        The copy then gives `info["unscored"]`, which `settle` scores for many steps at once.
        """

    def settle(self, unscored: Task, ended: Array) -> tuple[Array, Array]:
        """Return the scores that were left out of a batch of steps.

        Args:
            unscored: The `info["unscored"]` of `N` steps.
            ended: `bool[N]`, which is true for the steps that ended an episode.

        Returns:
            `float32[N]` scores, which add to those steps' rewards, and `bool[N]` successes.
        """
