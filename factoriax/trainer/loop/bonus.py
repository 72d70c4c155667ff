"""An exploration bonus, for any algorithm."""

from typing import Any

from jax import Array

from factoriax.game.env.base import Environment
from factoriax.trainer.loop.transitions import Obs, Transition


class Bonus:
    """Times `agent.bonus_weight`, it is added to the scaled reward, and never logged as return.

    It comes from the true states as they pass (`step`), from a whole rollout (`update`), or from
    both. Either gives None in place of rewards if it has none.
    """

    def check(self, env: Environment[Any, Any]) -> None:
        """Raise a `ValueError` if this environment lacks what the bonus needs."""

    def reads(self, env: Environment[Any, Any], state: Any) -> Any:
        """Return what `initial_carry` and `step` get of one state: by default, it unwrapped."""
        return env.unwrap(state)

    def initial_carry(self, states: Any) -> Any:
        """Return what each of these new episodes starts with: any tree of arrays, batch first."""
        return None

    def step(self, carry: Any, before: Any, after: Any, ended: Array) -> tuple[Any, Array | None]:
        """Return the next carry, and the `[B]` rewards for a step between two batches of states."""
        return carry, None

    def init(self, key: Array, obs: Obs) -> Any:
        """Return what lasts the whole run, the same on every device: any tree of arrays."""
        return None

    def update(self, state: Any, transitions: Transition) -> tuple[Any, Array | None]:
        """Return the next state, and the `[T, B]` rewards for a rollout."""
        return state, None
