"""What an algorithm, a bonus or a source of starts is, and the compiled loop that runs them."""

from factoriax.common.registry import on_first_use
from factoriax.common.settings import bounded, hyperparameter
from factoriax.game.engine.batching import anywhere, when
from factoriax.game.engine.rows import choose
from factoriax.game.env.requirements import require
from factoriax.trainer.loop.advantages import estimate_advantages
from factoriax.trainer.loop.algorithm import (
    Algorithm,
    Bonus,
    CurriculumConfig,
    PyTree,
    Spec,
    TrainState,
    Weights,
)
from factoriax.trainer.loop.devices import mean_over_devices, sum_over_devices
from factoriax.trainer.loop.rollout import Envs
from factoriax.trainer.loop.starts import Episodes, Starts, StartsState
from factoriax.trainer.loop.transitions import (
    Carry,
    Demonstrations,
    Obs,
    Rollout,
    TimeStep,
    Transition,
)
from factoriax.trainer.loop.weights import LabelledWeights, labelled

__all__ = [
    "Algorithm",
    "Bonus",
    "Carry",
    "CurriculumConfig",
    "Demonstrations",
    "Envs",
    "Episodes",
    "LabelledWeights",
    "Obs",
    "PyTree",
    "Rollout",
    "Spec",
    "Starts",
    "StartsState",
    "TimeStep",
    "TrainState",
    "Transition",
    "Weights",
    "anywhere",
    "bounded",
    "choose",
    "estimate_advantages",
    "hyperparameter",
    "labelled",
    "mean_over_devices",
    "on_first_use",
    "require",
    "sum_over_devices",
    "when",
]
