"""An exploration bonus, for any algorithm."""

from typing import Any

from jax import Array

from factoriax.env.base import Environment
from factoriax.training.transitions import Obs, Transition


class Bonus:
    """Times `agent.bonus_weight`, it is added to the scaled reward, and never logged as return.

    A bonus pays from the true states as they pass (`step`), from a whole rollout (`update`), or
    both. Each gives None for a payment that it does not make.
    """

    def check(self, env: Environment[Any, Any]) -> None:
        """Raises a `ValueError` if this environment lacks what the bonus needs."""

    def initial_carry(self, states: Any) -> Any:
        """What each of these new episodes starts with: any tree of arrays, batch first."""
        return None

    def step(self, carry: Any, before: Any, after: Any, ended: Array) -> tuple[Any, Array | None]:
        """The next carry, and the `[B]` payments for one step between two batches of states."""
        return carry, None

    def init(self, key: Array, obs: Obs) -> Any:
        """What lasts the whole run, and is the same on every device: any tree of arrays."""
        return None

    def update(self, state: Any, transitions: Transition) -> tuple[Any, Array | None]:
        """The next state, and the `[T, B]` payments for a rollout."""
        return state, None
