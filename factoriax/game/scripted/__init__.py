"""Scripted players: they prove the levels solvable, give a score to beat, and teach."""

import functools
from collections.abc import Callable

from jax import Array

from factoriax.errors import InputError
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState
from factoriax.game.levels import Level
from factoriax.game.scripted import easy_rocket, missions, scenarios, skill_levels, teams
from factoriax.game.scripted.plans import Plan, follow

__all__ = ["scripted_player"]

_PLANS: dict[str, Plan] = {
    "fill_pallet": skill_levels.fill_pallet,
    "craft_pallets": skill_levels.craft_pallets,
    "craft_miners": skill_levels.craft_miners,
    "deploy_miner": skill_levels.deploy_miner,
    "place_and_fuel": skill_levels.place_and_fuel,
    "mining_factory": skill_levels.mining_factory,
    "withdraw_ore": skill_levels.withdraw_ore,
    "deposit_into_pallets": skill_levels.deposit_into_pallets,
    "pickup_machines": skill_levels.pickup_machines,
    "belt_line": skill_levels.belt_line,
    "assembler_production": skill_levels.assembler_production,
    "go_to_machine": missions.go_to_machine,
    "fetch_machine": missions.fetch_machine,
    "put_near": missions.put_near,
    "ordered_pickup": missions.ordered_pickup,
    "memory_corridor": missions.memory_corridor,
    "team_mining": teams.mining,
    "team_relay": teams.relay,
    "team_assembly": teams.assembly,
    "mining": scenarios.mining,
    "miner_bootstrap": easy_rocket.miner_bootstrap,
    "easy_rocket": easy_rocket.easy_rocket,
    "science_tiers": scenarios.science_tiers,
    "rocket": scenarios.rocket,
}


def scripted_player(level: Level) -> Callable[[EnvState, EnvParams], Array]:
    """Return the scripted player of a built-in level.

    It reads the whole state and remembers nothing, so it can take over in the middle of an episode.

    Args:
        level: The level, such as `env.level`. The player is found by its name, and assumes that
            level's machines and recipes.

    Returns:
        A pure function from one episode's `(state, params)` to the selected player's `Action`, an
        `int32[]`. It works under `jit` and `vmap`.

    Raises:
        InputError: If the level has no scripted player.
    """
    if level.name not in _PLANS:
        raise InputError(
            f"The level {level.name!r} has no scripted player. These do: {', '.join(_PLANS)}."
        )
    return functools.partial(follow, _PLANS[level.name])
