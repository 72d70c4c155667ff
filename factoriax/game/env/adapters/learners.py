"""Keeping shaped rewards in step with another library's learner."""

from numbers import Real
from typing import Any

import jax.numpy as jnp
import numpy as np

from factoriax.errors import InputError
from factoriax.game.engine.params import EnvParams
from factoriax.game.env.base import Outcome


def with_discount(params: Any, discount: float | None) -> Any:
    """Return the settings with the learner's discount, if it is given."""
    if discount is None:
        return params
    if not isinstance(params, EnvParams):
        raise InputError("discount is for Factoriax's levels, and no other game.")
    if isinstance(discount, bool) or not isinstance(discount, Real) or not 0 <= discount <= 1:
        raise InputError(f"discount must be a number from 0 to 1, not {discount!r}.")
    return params.replace(discount=np.float32(discount))


def as_labelled(outcome: Outcome, params: Any) -> Outcome:
    """A learner bootstraps a truncation, so a time limit that ends the world is a termination."""
    if not isinstance(params, EnvParams):
        return outcome
    final = outcome.truncated & jnp.logical_not(params.bootstrap_time_limit)
    return outcome._replace(
        terminated=outcome.terminated | final, truncated=outcome.truncated & ~final
    )
