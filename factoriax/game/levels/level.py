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
    """A task: how its layouts are drawn, what counts as doing well, and its defaults in training.

    Each of its functions reads one state, not a batch, and must work under `jit` and `vmap`. Make
    a variant with `dataclasses.replace`. Where a field is a reward, it may be a function or a name
    that `reward_fn` knows.

    Attributes:
        name: What it is called in logs, recordings and errors.
        generate: Maps a random key to an episode's first state. `Layout` helps to write one.
        params: The rules' settings, such as the recipes and the time limit.
        goal: Maps a state to `bool[]`. An episode is a success if this held after any step.
            Meeting it does not end the episode, unless `ends` says so too.
        summary: The goal in one sentence, which `factoriax list` and `describe` show.
        score: Maps a state to a scalar, which is read at an episode's end. With None, the score
            is 1 for a success and 0 otherwise.
        achievements: Up to 64 milestones. Each unlocks once in an episode, and is logged.
        ends: Maps a state to whether it terminates the episode. With None, every episode runs
            to its time limit.
        track: Maps the state after each tick to the same state with `memory.marks` brought up to
            date, for a goal that depends on the past. Most levels need none.
        dense: What `reward=dense` pays. With None, it pays `shaped`.
        sparse: What `reward=sparse` pays.
        task: The reward to which `reward=shaped` adds its shaping.
        potential: Maps `(state, params)` to the progress by which `reward=shaped` shapes. It must
            be 0 or more, so that idling never pays. With None, `shaped` pays the task alone.
        reward: The name of the reward that is paid when none is chosen.
        objective: How policies and runs are ranked: by their rate of success with the score to
            break ties ("success_then_score"), or by the "score" alone.
        observation: The name of the observation that is used when none is chosen.
        radius: How many tiles a local observation shows on each side of the player, by default.
        mission_length: How many targets of `state.mission` the agent is shown. Setting it also
            lets the action `REPAIR` say "done". None on a level with no mission.
        players: How many players act at once in training, unless `level.players` is set. With
            None, one does.

    Raises:
        InputError: If the objective is unknown, or the achievements are too many or share an id.
    """

    name: str
    generate: Callable[[Array], EnvState]
    params: EnvParams
    goal: Condition
    summary: str = ""
    score: Callable[[EnvState], Array] | None = None
    achievements: tuple[Achievement, ...] = ()
    ends: Condition | None = None
    track: Callable[[EnvState], EnvState] | None = None
    dense: Reward | str | None = None
    sparse: Reward | str = on_goal_reached
    task: Reward | str = on_goal_reached
    potential: Potential | None = None
    reward: str = "shaped"
    objective: Objective = "success_then_score"
    observation: str = "superficial_local"
    radius: int = 7
    mission_length: int | None = None
    players: int | None = None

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
        """Return the reward that a name stands for on this level.

        Args:
            reward: "dense", "sparse", "shaped", "achievements", "classic" (the default with
                `dense` in place of `shaped`) or a name in `REWARDS`. None and "default" stand for
                the level's `reward`. A function is returned as it is.

        Returns:
            A function `(prev_state, new_state, params) -> float32[]`.

        Raises:
            UnknownNameError: If no reward has that name.
        """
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
        """Return the score of an episode that ends in this state.

        Args:
            state: One state, not a batch.

        Returns:
            `float32[]`: the level's `score`, or if it has none, 1 for a success and 0 otherwise.
        """
        score = state.goal_reached if self.score is None else self.score(state)
        return jnp.asarray(score, jnp.float32)
