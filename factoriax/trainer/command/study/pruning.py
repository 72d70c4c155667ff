"""The default pruner."""

import dataclasses

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState


@dataclasses.dataclass(frozen=True)
class LeadersPruner(optuna.pruners.BasePruner):
    """Prunes a trial that has fallen behind at least half of the study's best trials.

    Optuna's median pruner compares trials only at equal steps, which those with different batches
    do not share, and it forgets a trial from the step at which that reached its target.

    Attributes:
        leaders: With how many of the best finished trials it compares.
        lag: How many times a leader's steps a trial is given to do as well.
        margin: By how much it may still fall short, as a share of the range of the leader's curve.
    """

    leaders: int = 3
    lag: float = 1.2
    margin: float = 0.2

    def __post_init__(self) -> None:
        if self.leaders < 1 or self.lag < 1 or self.margin < 0:
            raise ValueError("leaders and lag must be at least 1, and margin at least 0.")

    def prune(self, study: optuna.Study, trial: FrozenTrial) -> bool:
        finished = study.get_trials(deepcopy=False, states=(TrialState.COMPLETE,))
        known = [one for one in finished if one.intermediate_values]
        leaders = sorted(known, key=lambda one: -one.values[0])[: self.leaders]
        if not (leaders and trial.intermediate_values):
            return False
        return 2 * sum(self._is_behind(trial, leader) for leader in leaders) >= len(leaders)

    def _is_behind(self, trial: FrozenTrial, leader: FrozenTrial) -> bool:
        steps, values = zip(*sorted(leader.intermediate_values.items()), strict=True)
        step, latest = max(trial.intermediate_values.items())
        if step > self.lag * steps[-1] and latest <= max(values):  # the leader was done by now
            return True
        reached = np.interp(step / self.lag, steps, np.maximum.accumulate(values), left=-np.inf)
        shortfall = reached - max(trial.intermediate_values.values())
        return bool(shortfall > self.margin * np.ptp(values))
