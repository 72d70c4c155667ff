"""Any environment as a batch of rows, with one row for each player of each world.

A team's rows hold the same world, each with its own player selected. So an algorithm sees only
rows, and one policy plays every seat. For one player, a row is a world.
"""

from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.game.env.base import Environment, Outcome
from factoriax.game.env.vector import VectorEnv

T = TypeVar("T")

_OF_EACH_PLAYER = ("reward_terms", "discounted")  # the parts of `info` that are like the reward


class Seats(NamedTuple):
    env: Environment[Any, Any]

    def worlds(self, rows: T, axis: int = 0) -> T:
        """Return the first player's row of each world."""
        step = self.env.players
        first: T = jax.tree.map(lambda a: jax.lax.slice_in_dim(a, 0, None, step, axis), rows)
        return first

    def repeated(self, worlds: T) -> T:
        """Return each world's values once for each of its players."""
        if not self.env.action_shape:
            return worlds
        rows: T = jax.tree.map(lambda a: jnp.repeat(a, self.env.players, axis=0), worlds)
        return rows

    def rows(self, worlds: Any) -> Any:
        """Return a batch of states as rows."""
        if not self.env.action_shape:
            return worlds
        count = len(jax.tree.leaves(worlds)[0])
        players = jnp.tile(np.arange(self.env.players, dtype=np.int32), count)
        return jax.vmap(self.env.as_player)(self.repeated(worlds), players)

    def aligned(self, rows: Any) -> Any:
        """Return rows that were drawn one by one, with each team in its first player's world."""
        return self.rows(self.worlds(rows))

    def advance(self, key: Array, rows: Any, actions: Array, params: Any) -> tuple[Any, Outcome]:
        """Return the next rows and an outcome for each, from an action for each."""
        worlds, joint = self.worlds(rows), actions.reshape(-1, *self.env.action_shape)
        worlds, outcome = VectorEnv(self.env, len(joint)).advance(key, worlds, joint, params)
        return self.rows(worlds), _mapped(outcome, jnp.ravel, self.repeated)

    def of_team(self, outcome: Outcome) -> Outcome:
        """Return a batch of worlds' outcomes, with the mean of their players' rewards."""
        if not self.env.action_shape:
            return outcome
        return _mapped(outcome, lambda each: each.mean(axis=1), lambda shared: shared)


def _mapped(outcome: Outcome, of_each_player: Any, of_the_world: Any) -> Outcome:
    info = {
        name: jax.tree.map(of_each_player if name in _OF_EACH_PLAYER else of_the_world, part)
        for name, part in outcome.info.items()
    }
    ends = map(of_the_world, (outcome.terminated, outcome.truncated))
    return Outcome(of_each_player(outcome.reward), next(ends), next(ends), info)
