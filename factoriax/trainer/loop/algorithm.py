"""An algorithm: its settings, and three pure functions."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import jax
from jax import Array
from jax.typing import ArrayLike

from factoriax.common.settings import bounded, hyperparameter
from factoriax.game.env.base import Environment, View
from factoriax.trainer.features.decoding import Decoder
from factoriax.trainer.features.vocabulary import Vocabulary
from factoriax.trainer.loop.bonus import Bonus
from factoriax.trainer.loop.starts import Starts
from factoriax.trainer.loop.tasks import observation_and_mask
from factoriax.trainer.loop.transitions import Carry, Obs, Rollout

if TYPE_CHECKING:
    from factoriax.trainer.loop.rollout import Envs

Weights = Any
Metrics = Mapping[str, ArrayLike]  # single numbers


class TrainState(NamedTuple):
    """What an algorithm keeps between updates. Each part is any tree of arrays."""

    weights: Weights  # all that `act` needs; the same on every device
    shared: Any = None  # the same on every device too, such as an optimiser's state
    per_env: Any = None  # with the environments as its first axis; split between devices


@dataclasses.dataclass(frozen=True)
class Spec:
    """What an algorithm is told about its environments."""

    observation: Any  # the shape and type of one observation, or a dict of them
    num_actions: int
    view: View | None = None  # how a built-in flat observation is laid out
    vocabulary: Vocabulary | None = None  # what can occur, if the algorithm asks for that

    def batch(self, size: int) -> Any:
        """The shapes and types of a batch of observations."""
        return jax.tree.map(
            lambda one: jax.ShapeDtypeStruct((size, *one.shape), one.dtype), self.observation
        )


@dataclasses.dataclass(frozen=True)
class CurriculumConfig:
    source: Literal["none", "scripted", "own", "search"] = "none"
    stages: int = bounded(16, 1, 256)
    true_starts: float = bounded(0.25, 0, 1)
    threshold: float = bounded(0.5, 0, 1)
    patience: int | None = bounded(None, 1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Algorithm(abc.ABC):
    """Its fields are its settings, `agent.*`. The trainer acts on the ones declared here.

    A `hyperparameter` is a traced number inside `init` and `update`, so members can differ in it.
    """

    name: ClassVar[str] = "agent"  # its metrics are logged as `<name>/<key>`
    learns: ClassVar[bool] = True  # if not, a run skips `update`, and only evaluates
    spec: ClassVar[Spec]  # set on the instance, before any method but the checks is called

    num_envs: int = bounded(128, 1)
    rollout_steps: int = bounded(32, 1)
    gamma: float = hyperparameter(0.99, 0, 1)
    scale_rewards: bool = True
    bootstrap_time_limit: bool = True
    stagger: bool = True
    bonus: Literal["none", "rnd", "records"] | Bonus = "none"
    bonus_weight: float = hyperparameter(0.1, 0)
    curriculum: CurriculumConfig = CurriculumConfig()
    starts: Starts | None = None

    @abc.abstractmethod
    def init(self, key: Array, obs: Obs) -> TrainState:
        """From the first observations of this device's environments. Devices share the key."""

    @abc.abstractmethod
    def update(
        self, state: TrainState, envs: "Envs", key: Array
    ) -> tuple[TrainState, Rollout, Metrics]:
        """Calls `envs.rollout` once, and learns. Each device has a key of its own."""

    @abc.abstractmethod
    def act(
        self, weights: Weights, carry: Carry, obs: Obs, mask: Array, key: Array, greedy: bool
    ) -> tuple[Array, Carry]:
        """An action for each of a batch of observations, outside training, and the next carry."""

    def initial_carry(self, batch: int) -> Carry:
        """The memory that episodes begin with: any tree of arrays, with the batch first."""
        return ()

    def observe(self, env: Environment[Any, Any], state: Any, params: Any) -> tuple[Obs, Array]:
        """Return the observation and the action mask of one state, for `act` in an evaluation."""
        return observation_and_mask(env, state, params)

    def preprocess(self, obs: Obs) -> Obs:
        """What the other methods get, and rollouts keep, in place of a batch of observations."""
        return obs

    @property
    def view_decoder(self) -> Decoder | None:
        """The decoder of flat views, if applying it is all that `preprocess` does.

        It is then given an environment's integer view, where there is one, and `preprocess` is
        not called.
        """
        return None

    def check(self, devices: int) -> None:  # noqa: B027 - optional
        """Raises a `ValueError` if the settings cannot work on this many devices."""

    def check_env(self, env: Environment[Any, Any]) -> None:  # noqa: B027 - optional
        """Raises a `ValueError` if this environment lacks what the settings need."""

    def unused_settings(self) -> Mapping[str, str]:
        """The settings that the others leave with no effect, and why. Users are warned."""
        return {}

    @property
    def wanted_vocabulary(self) -> Literal["level", "full"] | None:
        """What `spec.vocabulary` is to cover. A run stores it with its weights."""
        return None

    @property
    def wanted_demonstrations(self) -> int:
        """How many steps `envs.demonstrations` is to hold, of a search's solutions."""
        return 0

    @property
    def demonstration_length(self) -> int | None:
        """If set, they come as sequences of so many steps, end to end. It divides their number."""
        return None

    @property
    def steps_per_update(self) -> int:
        return self.num_envs * self.rollout_steps

    def bind(self, spec: Spec, **settings: Any) -> Self:
        """A copy that knows its environments, with these settings replaced."""
        bound = dataclasses.replace(self, **settings)
        object.__setattr__(bound, "spec", spec)
        return bound
