"""What the two ways to play a factory task share: drawing tasks, the score and the rewards."""

import abc
import copy
import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.checks import whole_number
from factoriax.engine.batching import of_flagged, only_where
from factoriax.engine.params import EnvParams
from factoriax.env.base import Environment, Info, Obs, Outcome
from factoriax.env.equality import EqualByParts
from factoriax.errors import InputError, UnknownNameError
from factoriax.factories.levels import CANVAS, FACTORY_LEVELS
from factoriax.factories.links import Flow, Links
from factoriax.factories.scoring import rate_of, rates, score_of, succeeds
from factoriax.factories.sets import frozen_tasks, training_tasks
from factoriax.factories.tasks import RULES, FactoryTask

State = TypeVar("State")
Missing = int | Literal["all", "any"]

MAX_TASKS = 100_000
_REWARDS = ("dense", "sparse", "shaped")
_STAGE_CREDIT = 0.5  # for all of them


class FactoryEnv(EqualByParts, Environment[State, EnvParams]):
    """`missing` is how many machines a start lacks, counted from the last that its own solution
    laid; `"any"` draws that number. `tasks` is the size of the bank that `start` draws from.
    """

    def __init__(
        self,
        level: str,
        reward: str | None = None,
        missing: Missing = "all",
        tasks: int | None = None,
    ) -> None:
        self.factory_level = own = FACTORY_LEVELS[level]
        self.default_params = RULES.replace(max_timesteps=np.int32(own.steps))
        if reward not in (None, *_REWARDS):
            raise UnknownNameError.among(f"reward of {level}", reward, _REWARDS)
        if missing not in ("all", "any"):
            whole_number(missing, "level.missing, unless it is all or any,", 1, 255)
        self._shaped, self._missing = reward != "sparse", "all" if own.damages else missing
        if own.damages and not isinstance(missing, str):
            raise InputError(f"{level} draws its own faults, and takes no number in level.missing.")
        count = own.training_tasks if tasks is None else tasks
        self._count = whole_number(count, "level.tasks", 1, MAX_TASKS)
        self._late = False

    @property
    def name(self) -> str:
        return self.factory_level.name

    @abc.abstractmethod
    def start_on(self, task: FactoryTask) -> State:
        """The first state of an episode on this task."""

    def training_tasks(self) -> FactoryTask:
        """Drawn on first use."""
        return training_tasks(self.name, self._count)

    def start(self, key: Array, params: EnvParams) -> State:
        bank = self.training_tasks()
        which, depth = jax.random.uniform(key, (2,), jnp.float32)
        index = jnp.minimum((which * len(bank.item)).astype(jnp.int32), len(bank.item) - 1)
        task = FactoryTask(*(jnp.asarray(field)[index] for field in bank))
        if self._missing != "all":
            total = task.order.max().astype(jnp.float32)
            # Half of the starts of "any" lack everything.
            gone = jnp.ceil(2 * depth * total) if self._missing == "any" else self._missing
            stands = task.order <= jnp.maximum(total - gone, 0)
            task = task.with_start(jnp.where(stands, task.solution, 0))
        return self.start_on(task)

    def shapes(self, params: EnvParams | None = None) -> tuple[Obs, State]:
        state = jax.eval_shape(self.start_on, frozen_tasks(self.name).at(0))  # it draws no bank
        return jax.eval_shape(self.observe, state, self._or_default(params)), state

    def time_limit(self, params: EnvParams) -> int:
        return int(params.max_timesteps)

    def _survey(self, task: FactoryTask, pieces: Any) -> tuple[Flow, Array]:
        """What the links say of these pieces, and the credit for their stages."""
        links = Links.of(task.ground, pieces)
        flow = links.flow(task.item)
        return flow, self._shaped * _STAGE_CREDIT * links.stages_done(task.item, flow.carries)

    def scoring_late(self) -> Self:
        """A copy that leaves the score out of its outcomes, and gives `info["unscored"]` instead.

        A score takes up to 170 ticks, so the trainer works out a whole rollout's at once.
        """
        twin = copy.copy(self)
        twin._late = True
        return twin

    @property
    def sides(self) -> set[int]:
        return {one.side for one in self.factory_level.damages or (self.factory_level,)}

    def _outcome(
        self, task: FactoryTask, pieces: Array, credit: Array, ends: Array, had_ended: Array
    ) -> Outcome:
        """The time limit stops the agent as its own action does, so nothing is truncated."""
        built, capped = task._replace(start=pieces), self.factory_level.capped
        info: Info = {}
        if self._late:
            info["unscored"] = Unscored(built.framed(CANVAS), jnp.bool_(capped))
            rate = jnp.float32(0)
        else:
            rate = _rate(only_where, ends & ~had_ended, built, self.sides)
        score = score_of(rate, task.par, capped)
        info |= {"score": score, "success": succeeds(score), "rate": rate}
        return Outcome(score + credit, ends | had_ended, jnp.bool_(False), info)


class Unscored(NamedTuple):
    """One finished episode, or a batch. Its task starts with what the agent built."""

    built: FactoryTask
    capped: Any

    def scores(self, ended: Array, sides: set[int]) -> Array:
        """Of a batch in a compiled program; 0 for an episode that has not ended."""
        return score_of(_rate(of_flagged, ended, self.built, sides), self.built.par, self.capped)

    def scores_on_host(self) -> np.ndarray:
        return score_of(rates(self.built, self.built.start), self.built.par, self.capped)


def _rate(where: Callable[..., Array], due: Array, built: FactoryTask, sides: set[int]) -> Any:
    return sum(
        where(due & (built.side == side), functools.partial(rate_of, side=side), built.framed(side))
        for side in sorted(sides)
    )
