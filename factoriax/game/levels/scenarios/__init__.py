"""The five scenarios published with the reference, whose rules and defaults are fixed."""

import functools

import jax.numpy as jnp
from jax import Array

from factoriax.game.engine.achievements import (
    Achievement,
    achievement_weights,
    has_machines,
    total_ore_mined,
)
from factoriax.game.engine.constants import ItemType, Machine, action_family
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState
from factoriax.game.levels import PUBLISHED_NAMES
from factoriax.game.levels.goals import at_least
from factoriax.game.levels.level import Level
from factoriax.game.levels.potentials import (
    closeness,
    recipe_potential,
    share_done,
    total_work,
    until_goal,
    work_left,
)
from factoriax.game.levels.scenarios import maps, milestones


def achievement_score(achievements: tuple[Achievement, ...], state: EnvState) -> Array:
    return jnp.where(state.achievements_unlocked, achievement_weights(achievements), 0).sum()


def rocket_placed(state: EnvState) -> Array:
    return has_machines(state, Machine.ROCKET)


def _all_packs_consumed(state: EnvState) -> Array:
    return state.science_consumed.sum()


def _six_producing(state: EnvState) -> Array:
    return milestones.producing_miners(state) >= 6


@until_goal
def _towards_ore(state: EnvState, params: EnvParams) -> Array:
    return closeness(state, state.tiles.is_ore)


@until_goal
def _towards_six_producing(state: EnvState, params: EnvParams) -> Array:
    """A miner that is placed but does not produce counts for nothing."""
    lacking = jnp.maximum(6 - milestones.producing_miners(state), 0)
    left, for_crafting = work_left(state, params, {ItemType.MINER: lacking})
    total = total_work(params, {ItemType.MINER: 6}) + 6
    free_ore = state.tiles.is_ore & state.tiles.holds(Machine.NONE)
    near = closeness(state, jnp.where(left > 0, for_crafting, free_ore))
    return share_done(total - left - lacking, total, near)


MINING = Level(
    name="mining",
    summary="Mine all 30 iron ore, scattered over ten tiles.",
    generate=maps.scattered_iron,
    params=EnvParams.create("base", max_timesteps=100, max_machines=64),
    goal=at_least(total_ore_mined, 30),
    score=total_ore_mined,
    achievements=milestones.MINING,
    sparse="sparse_mining",
    task="sparse_mining",
    potential=_towards_ore,
    reward="sparse",
    objective="score",
)

MINER_BOOTSTRAP = Level(
    name="miner_bootstrap",
    summary="From empty hands, craft six miners and get them all producing.",
    generate=maps.six_patches,
    params=EnvParams.create("easy_rocket", max_timesteps=300, max_machines=100),
    goal=_six_producing,
    ends=_six_producing,
    score=functools.partial(achievement_score, milestones.MINER_BOOTSTRAP),
    achievements=milestones.MINER_BOOTSTRAP,
    sparse="achievements",
    task="achievements",
    potential=_towards_six_producing,
    reward="sparse",
    objective="score",
)

EASY_ROCKET = Level(
    name="easy_rocket",
    summary="Build a factory from raw ore and launch a rocket, with short recipes.",
    generate=maps.six_patches,
    params=EnvParams.create("easy_rocket", max_timesteps=2000, max_machines=100),
    goal=rocket_placed,
    score=functools.partial(achievement_score, milestones.EASY_ROCKET),
    achievements=milestones.EASY_ROCKET,
    sparse="achievements",
    task="achievements",
    potential=recipe_potential(placed={Machine.ROCKET: 1}),
    reward="sparse",
    objective="score",
    observation="superficial_global",
)

SCIENCE_TIERS = Level(
    name="science_tiers",
    summary="Feed a lab; each higher tier of science pack is made in larger batches.",
    generate=maps.six_patches_with_lab,
    params=EnvParams.create("science_tiers", max_timesteps=1000, max_machines=100),
    goal=at_least(functools.partial(milestones.packs_consumed, 3), 1),
    score=_all_packs_consumed,
    achievements=milestones.SCIENCE_TIERS,
    sparse="science",
    task="science",
    potential=recipe_potential(held={ItemType.TIER3_SCIENCE_PACK: 1}),
    reward="sparse",
    objective="score",
)

ROCKET = Level(
    name="rocket",
    summary="Launch a rocket through the full recipe tree, with no crafting by hand.",
    generate=maps.rocket_site,
    params=EnvParams.create(
        "rocket", max_timesteps=8000, max_machines=256, blocked_actions=action_family("CRAFT_")
    ),
    goal=rocket_placed,
    score=functools.partial(achievement_score, milestones.ROCKET),
    achievements=milestones.ROCKET,
    sparse="achievements",
    task="achievements",
    potential=recipe_potential(placed={Machine.ROCKET: 1}),
    reward="sparse",
    objective="score",
    observation="x_ray_local",
    radius=5,
)

_BY_NAME = {
    level.name: level for level in (MINING, MINER_BOOTSTRAP, EASY_ROCKET, SCIENCE_TIERS, ROCKET)
}
# By the names that the reference gives them.
SCENARIOS = {published: _BY_NAME[name] for published, name in PUBLISHED_NAMES.items()}
