"""What a level is."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Literal, get_args

import jax.numpy as jnp
from jax import Array

from factoriax.errors import UnknownNameError
from factoriax.game.engine.achievements import Achievement, Condition, host_weights, validate
from factoriax.game.engine.params import Briefing, EnvParams
from factoriax.game.engine.rewards import (
    REWARDS,
    Reward,
    WeightedSum,
    achievement_reward,
    on_goal_reached,
    potential_difference,
)
from factoriax.game.engine.rewards.blocks import Potential
from factoriax.game.engine.state import EnvState

# The rewards whose meaning depends on the level.
LEVEL_REWARDS = {
    "dense": "The level's classic dense reward, flaws and all; shaped if it has none.",
    "sparse": "The level's sparse reward; for a published scenario, the published one.",
    "shaped": "The level's task plus the difference of a potential: no loop or idling pays.",
    "achievements": "The weight of each of the level's achievements, once.",
    "default": "The level's own: shaped, or for a published scenario, the published one.",
    "classic": "The level's own, with dense in place of shaped.",
}
Objective = Literal["success_then_score", "score"]


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Level:
    """A way to draw layouts, and what counts as doing well in them."""

    name: str
    generate: Callable[[Array], EnvState]  # from a key; must trace under jit and vmap
    params: EnvParams
    goal: Condition  # success is that it held at some step
    summary: str = ""
    score: Callable[[EnvState], Array] | None = None  # read at the end; success by default
    achievements: tuple[Achievement, ...] = ()
    ends: Condition | None = None  # terminates the episode before the time limit
    track: Callable[[EnvState], EnvState] | None = None  # sets `memory.marks` after each tick
    dense: Reward | str | None = None
    sparse: Reward | str = on_goal_reached
    task: Reward | str = on_goal_reached  # what `shaped` adds its shaping to
    potential: Potential | None = None  # 0 or more, so that idling never pays
    reward: str = "shaped"
    objective: Objective = "success_then_score"  # by which its runs are ranked
    observation: str = "superficial_local"
    radius: int = 7
    mission_length: int | None = None  # on a mission level, how many targets the agent is shown
    players: int | None = None  # who act at once in training, unless `level.players` is set

    def __post_init__(self) -> None:
        briefing = Briefing(self.summary, offers_done=self.mission_length is not None)
        object.__setattr__(self, "params", self.params.replace(_briefing=briefing))
        if self.objective not in get_args(Objective):
            raise UnknownNameError.among(
                "objective of a level", self.objective, get_args(Objective)
            )
        if self.achievements:
            validate(self.achievements)

    def reward_fn(self, reward: Reward | str | None = None) -> Reward:
        """What a reward's name means on this level. A function stands for itself."""
        match reward:
            case None | "default":
                return self.reward_fn(self.reward)
            case "classic":
                return self.reward_fn("dense" if self.reward == "shaped" else self.reward)
            case "dense":
                return self.reward_fn(self.dense or "shaped")
            case "sparse":
                return self.reward_fn(self.sparse)
            case "shaped":
                terms = {"task": (1.0, self.reward_fn(self.task))}
                if self.potential is not None:
                    terms["shaping"] = (1.0, potential_difference(self.potential, self.ends))
                return WeightedSum(terms)
            case "achievements":
                weights = host_weights(self.achievements)
                return functools.partial(achievement_reward, weights=weights)
            case str():
                for name in (reward, reward.removesuffix("_reward")):
                    if name in REWARDS:
                        return REWARDS[name]
                raise UnknownNameError.among("reward", reward, [*LEVEL_REWARDS, *REWARDS])
        return reward

    def score_of(self, state: EnvState) -> Array:
        score = state.goal_reached if self.score is None else self.score(state)
        return jnp.asarray(score, jnp.float32)
