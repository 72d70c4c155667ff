"""An environment by its level's name."""

from os import PathLike
from typing import Any, Literal

from factoriax.common.checks import whole_number
from factoriax.errors import InputError, UnknownNameError
from factoriax.game.engine.constants import MAX_PLAYERS
from factoriax.game.engine.observations import Observation
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.rewards import Reward
from factoriax.game.env.blueprint import BlueprintEnv
from factoriax.game.env.embodied import EmbodiedEnv
from factoriax.game.env.factory import FactoryEnv, Missing
from factoriax.game.env.single import FactoriaxEnv
from factoriax.game.env.team import Team, TeamEnv
from factoriax.game.factories.levels import FACTORY_LEVELS
from factoriax.game.levels import Level

Mode = Literal["blueprint", "embodied"]


def make(
    level: Level | str | PathLike[str],
    reward: Reward | str | None = None,
    observation: Observation | str | None = None,
    radius: int | None = None,
    players: int | None = None,
) -> tuple[Any, EnvParams]:
    """Return a level's environment and its settings. Whatever is left out is the level's own.

    With `players`, that many act on each step, and arrays have them as their first axis.
    """
    if isinstance(level, str) and level in FACTORY_LEVELS:
        if players is not None:
            raise InputError(f"{level} is for one player.")
        return make_factory(level, reward=reward, observation=observation, radius=radius)
    if players is not None:
        whole_number(players, "players", 1, MAX_PLAYERS)
    env = FactoriaxEnv(level, None, reward, observation, radius, players)
    return env if players is None else TeamEnv(Team(env, players)), env.default_params


def make_factory(
    level: str,
    mode: Mode = "blueprint",
    *,
    reward: Any = None,
    observation: Observation | str | None = None,
    radius: int | None = None,
    missing: Missing = "all",
    tasks: int | None = None,
) -> tuple[FactoryEnv[Any], EnvParams]:
    """Return what `make` does for a factory level, with the choices that only those have."""
    options: dict[str, Any] = {"reward": reward, "missing": missing, "tasks": tasks}
    env: FactoryEnv[Any]
    if mode == "embodied":
        env = EmbodiedEnv(level, observation, radius, **options)
    elif mode != "blueprint":
        raise UnknownNameError.among("mode", mode, ("blueprint", "embodied"))
    elif observation is not None or radius is not None:
        raise InputError("A blueprint shows the whole map. Only the embodied mode has other views.")
    else:
        env = BlueprintEnv(level, **options)
    return env, env.default_params
