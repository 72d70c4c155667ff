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
    """Build a level's environment. Each choice that is left out is the level's own.

    Args:
        level: A `Level`, a name in `LEVELS`, a factory level's name, or the path of a level file.
        reward: A function `(state, next_state, params)`, a name in `REWARDS`, or one of the
            level's own rewards, such as `"dense"`, `"sparse"` or `"shaped"`.
        observation: A function `(state, params, player)`, or a name in `OBSERVATIONS`.
        radius: How many tiles a local view reaches on each side of the player.
        players: If given, this many players act on each step. Actions, rewards, observations and
            masks then have the players as their first axis.

    Returns:
        The environment, and its default settings.

    Raises:
        InputError: If a name is unknown, a file is not a level, a number is out of range, or a
            factory level is given players.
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
    reward: Reward | str | None = None,
    observation: Observation | str | None = None,
    radius: int | None = None,
    missing: Missing = "all",
    tasks: int | None = None,
) -> tuple[FactoryEnv[Any], EnvParams]:
    """Build a factory level's environment, with the choices that only those levels have.

    Args:
        level: The name of a factory level, such as `"factory_smelt"`.
        mode: In `"blueprint"`, one action sets one tile. In `"embodied"`, a player walks about and
            builds with the game's own actions.
        reward: `"shaped"` (the default), `"sparse"`, a name in `REWARDS`, or a function.
        observation: The player's view in the embodied mode, as for `make`.
        radius: The radius of that view, if it is a local one.
        missing: How many of its own solution's machines a training task lacks, counted from the
            last one laid. `"all"` starts from nothing, and `"any"` draws the number each episode.
        tasks: The size of the bank that training tasks are drawn from. The level has a default.

    Returns:
        The environment, and its default settings. Its `start_on(task)` begins a given task.

    Raises:
        InputError: If a name is unknown, a number is out of range, or a blueprint is given a view.
    """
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
