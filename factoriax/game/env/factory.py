"""What the two ways to play a factory task share: drawing tasks, the score and the rewards."""

import abc
import copy
import math
from typing import Any, Literal, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.common.checks import whole_number
from factoriax.common.equality import EqualByParts
from factoriax.common.registry import Registry
from factoriax.errors import InputError
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.rewards import REWARDS, Reward
from factoriax.game.env.base import Environment, Obs, Outcome, reward_terms_of
from factoriax.game.env.benchmark import Split
from factoriax.game.env.capabilities import Capabilities, Keep, Shortcuts
from factoriax.game.factories.levels import FACTORY_LEVELS
from factoriax.game.factories.links import Flow, Links
from factoriax.game.factories.pieces import upright
from factoriax.game.factories.scoring import rate_of
from factoriax.game.factories.sets import fresh_tasks, frozen_tasks, training_tasks
from factoriax.game.factories.tasks import RULES, FactoryTask, pieces_of

State = TypeVar("State")
Missing = int | Literal["all", "any"]

MAX_TASKS = 100_000
_STAGE_CREDIT = 0.5  # for all of them


class Progress(NamedTuple):
    """What a factory level's own rewards read. The score is 0 until the episode's last step."""

    score: Array
    credit: Array  # for the stages that are linked up


def _sparse(prev: Progress, new: Progress, params: EnvParams) -> Array:
    return new.score


def _shaped(prev: Progress, new: Progress, params: EnvParams) -> Array:
    return new.score + (new.credit - prev.credit)


_OWN_REWARDS: dict[str, Any] = {"dense": _shaped, "sparse": _sparse, "shaped": _shaped}


def factory_reward(name: str) -> Reward:
    """Return one of a factory level's own rewards, or a registered one, which reads the map."""
    return Registry("reward of a factory level", REWARDS | _OWN_REWARDS)[name]


class FactoryEnv(EqualByParts, Environment[State, EnvParams]):
    """A factory level, each of whose episodes is one task. It is its own `Benchmark`.

    A subclass is one way to play a task. Its state has the fields `task`, `credit` and `stopped`.

    Attributes:
        factory_level: The level's description, from `FACTORY_LEVELS`.
        test_set: The name of the frozen tasks that it is tested on.
    """

    objective = "score"

    def __init__(
        self,
        level: str,
        reward: Reward | str | None = None,
        missing: Missing = "all",
        tasks: int | None = None,
    ) -> None:
        """Build the environment. `make_factory` describes the arguments."""
        self.factory_level = own = FACTORY_LEVELS[level]
        self.test_set = own.test_set
        self.default_params = RULES.replace(max_timesteps=np.int32(own.steps))
        self.reward_fn = reward if callable(reward) else factory_reward(reward or "shaped")
        if missing not in ("all", "any"):
            whole_number(missing, "level.missing, unless it is all or any,", 1, max(255, own.steps))
        self._missing = "all" if own.damages else missing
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
        """Return the first state of an episode on this task."""

    def _factory_capabilities(self) -> Capabilities:
        """Return what holds for either way to play."""
        return Capabilities(
            has_world=True,
            prepare=self._prepare,
            benchmark=self,
            shortcuts=Shortcuts(
                # The time limit ends a task as the agent's own action does, and never truncates.
                steps_between_truncations=lambda params: math.inf,
                scores_late=self.reward_fn in _OWN_REWARDS.values(),
            ),
        )

    def _prepare(self, keep: Keep) -> None:
        training_tasks(self.name, self._count, keep)

    def start(self, key: Array, params: EnvParams) -> State:
        bank = training_tasks(self.name, self._count)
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

    def held_out(self, split: Split, count: int, seed: int) -> FactoryTask:
        fresh = split == "fresh"
        return fresh_tasks(self.name, count, seed) if fresh else frozen_tasks(self.name, split)

    def design(self, state: Any) -> tuple[Array, Array]:
        return state.task.item, upright(pieces_of(self.world(state)))

    def figures(self, designs: tuple[np.ndarray, np.ndarray], scores: Any) -> dict[str, Any]:
        return self.factory_level.apart(designs[0], scores)

    def _trace_shapes(self, params: EnvParams) -> tuple[Obs, State]:
        state = jax.eval_shape(self.start_on, frozen_tasks(self.name).at(0))  # it draws no bank
        return jax.eval_shape(self.observe, state, params), state

    def time_limit(self, params: EnvParams) -> int:
        return int(params.max_timesteps)

    def scoring_late(self) -> Self:
        """A score takes hundreds of ticks, for which every step of a batch would have to wait."""
        twin = copy.copy(self)
        twin._late = True
        return twin

    def settle(self, unscored: FactoryTask, ended: Array) -> tuple[Array, Array]:
        rate = jax.vmap(self._rate)(ended, unscored)
        score = self.factory_level.score(rate, unscored.par)
        return score, self.factory_level.succeeds(score)

    def _rate(self, due: Array, built: FactoryTask) -> Any:
        own = self.factory_level
        sides = {one.side for one in own.damages or own.parts or (own,)}
        return sum(rate_of(built, n, due & (built.side == n)) for n in sorted(sides))

    def _survey(self, task: FactoryTask, pieces: Any, stopped: Any = False) -> tuple[Flow, Array]:
        """Return what the links say of these pieces, and the credit for their stages.

        With no ceiling, each line that is linked up also earns an advance, until the score is due.
        """
        links = Links.of(task.ground, pieces)
        flow = links.flow(task.item)
        credit = _STAGE_CREDIT * links.stages_done(task.item, flow.carries)
        if not self.factory_level.capped:
            credit += jnp.where(stopped, 0, links.rate_guess(task.item, flow.carries) / task.par)
        return flow, (self.reward_fn is not _sparse) * credit

    def _outcome(self, before: Any, after: Any, pieces: Array, params: EnvParams) -> Outcome:
        """The time limit stops the agent as its own action does, so nothing is truncated."""
        built, info = before.task._replace(start=pieces), dict[str, Any]()
        if self._late:
            info["unscored"], rate = built, jnp.float32(0)
        else:
            rate = self._rate(after.stopped & ~before.stopped, built)
        score = self.factory_level.score(rate, built.par)
        info |= {"score": score, "success": self.factory_level.succeeds(score), "rate": rate}

        def value_of(reward: Any) -> Array:
            if reward in _OWN_REWARDS.values():
                steps = Progress(0 * score, before.credit), Progress(score, after.credit)
                return jnp.asarray(reward(*steps, params))
            won = self.world(after).replace(goal_reached=info["success"])
            return jnp.asarray(reward(self.world(before), won, params), jnp.float32)

        if reward_terms_of(self):
            terms = self.reward_fn.terms.items()
            info["reward_terms"] = {name: w * value_of(term) for name, (w, term) in terms}
        reward: Any = (
            sum(info["reward_terms"].values())
            if reward_terms_of(self)
            else value_of(self.reward_fn)
        )
        return Outcome(reward, after.stopped, jnp.bool_(False), info)
