"""What an algorithm, a bonus or a source of starts is, and the compiled loop that runs them.

These names are public. `docs/plugins.md` shows them in use.
"""

from factoriax.engine.batching import anywhere, when
from factoriax.engine.rows import choose
from factoriax.env.requirements import require
from factoriax.settings import bounded, hyperparameter
from factoriax.training.advantages import estimate_advantages
from factoriax.training.algorithm import Algorithm, CurriculumConfig, Spec, TrainState
from factoriax.training.bonus import Bonus
from factoriax.training.devices import mean_over_devices, sum_over_devices
from factoriax.training.rollout import Envs
from factoriax.training.starts import Episodes, Starts, StartsState
from factoriax.training.transitions import Demonstrations, Rollout, TimeStep, Transition
from factoriax.training.weights import LabelledWeights, labelled

__all__ = [
    "Algorithm",
    "Bonus",
    "CurriculumConfig",
    "Demonstrations",
    "Envs",
    "Episodes",
    "LabelledWeights",
    "Rollout",
    "Spec",
    "Starts",
    "StartsState",
    "TimeStep",
    "TrainState",
    "Transition",
    "anywhere",
    "bounded",
    "choose",
    "estimate_advantages",
    "hyperparameter",
    "labelled",
    "mean_over_devices",
    "require",
    "sum_over_devices",
    "when",
]
