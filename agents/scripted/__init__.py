"""Scripted players: they prove the levels solvable, give a score to beat, and teach."""

import functools
from collections.abc import Callable

from jax import Array

from factoriax.agents.scripted import easy_rocket, scenarios
from factoriax.agents.scripted.plans import Plan, follow
from factoriax.engine.params import EnvParams
from factoriax.engine.state import EnvState
from factoriax.errors import InputError
from factoriax.levels import Level

__all__ = ["scripted_player"]

_PLANS: dict[str, Plan] = {
    "mining": scenarios.mining,
    "miner_bootstrap": easy_rocket.miner_bootstrap,
    "easy_rocket": easy_rocket.easy_rocket,
    "science_tiers": scenarios.science_tiers,
    "rocket": scenarios.rocket,
}


def scripted_player(level: Level) -> Callable[[EnvState, EnvParams], Array]:
    """The level's player: a pure function from the state to an action, for `jit` and `vmap`."""
    if level.name not in _PLANS:
        raise InputError(
            f"The level {level.name!r} has no scripted player. These do: {', '.join(_PLANS)}."
        )
    return functools.partial(follow, _PLANS[level.name])
