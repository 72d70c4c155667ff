"""A team in a batch: each player has a row, which holds the shared world with it selected.

So an algorithm sees only rows, and one policy plays every seat.
"""

from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.env.base import Environment, Outcome
from factoriax.env.team import SeatEnv
from factoriax.env.vector import VectorEnv

T = TypeVar("T")


def first_seats(env: Environment[Any, Any], rows: T) -> T:
    """One row for each world."""
    worlds: T = jax.tree.map(lambda a: a[:: env.players], rows)
    return worlds


def seated(env: Environment[Any, Any], worlds: Any) -> Any:
    """A row for each player of each world."""
    if env.players == 1:
        return worlds
    rows = jax.tree.map(lambda a: jnp.repeat(a, env.players, axis=0), worlds)
    seats = np.arange(len(rows.selected_player), dtype=np.int32) % env.players
    return rows.replace(selected_player=jnp.asarray(seats))


def in_one_world(env: Environment[Any, Any], rows: Any) -> Any:
    """Rows that were drawn one by one, with each team in the world of its first player."""
    return rows if env.players == 1 else seated(env, first_seats(env, rows))


def advance_rows(
    envs: VectorEnv[Any, Any], key: Array, rows: Any, actions: Array, params: Any
) -> tuple[Any, Outcome]:
    env = envs.env
    if not isinstance(env, SeatEnv):
        advanced: tuple[Any, Outcome] = envs.advance(key, rows, actions, params)
        return advanced
    worlds, each = jax.vmap(env.advance_together, (0, 0, None))(
        first_seats(env, rows), actions.reshape(-1, env.players), env.for_own_states(params)
    )
    return seated(env, worlds), jax.tree.map(lambda a: a.reshape(-1, *a.shape[2:]), each)
