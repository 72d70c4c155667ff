"""What a study searches: Hydra's sweep expressions, as Optuna's distributions."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any

from hydra.core.override_parser.types import IntervalSweep, Override, RangeSweep, Transformer
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import Trial

from factoriax.errors import InputError
from factoriax.trainer.config.overrides import as_overrides, parsed
from factoriax.trainer.config.schema import Config

# Both are by the key as an override spells it, with any plus before it.
Space = dict[str, BaseDistribution]
Point = dict[str, Any]  # a list or a mapping is its text, since Optuna stores only plain values

_OPTIMIZERS = ("adam", "adamw", "muon")
_RANGES = {
    "lr": FloatDistribution(3e-4, 2e-2, log=True),
    "entropy": FloatDistribution(1e-3, 1e-1, log=True),
    "gamma": FloatDistribution(0.95, 0.998),
    "gae_lambda": FloatDistribution(0.7, 0.98),
    "q_lambda": FloatDistribution(0.5, 0.98),
    "weight_decay": FloatDistribution(1e-2, 0.3, log=True),
}
# Sizes are searched as multiples of the level's own, which suit the level and the device.
_FACTORS = {
    "num_envs": (0.25, 0.5, 1, 2),
    "rollout_steps": (0.25, 0.5, 1, 2),
    "minibatches": (0.25, 0.5, 1, 2),
    "epochs": (0.5, 1, 2),
    "hidden": (0.5, 1, 2),
}
_BUDGETS = (0.125, 0.25, 0.5, 1)


def default_space(settings: Config, with_budget: bool) -> Space:
    """Return the settings that matter most, of those that the run's algorithm has.

    Args:
        settings: Those of a plan with the level's defaults. Each range holds its default.
        with_budget: Whether to search `total_steps` too, as a study of score and cost does.
    """
    agent, space = settings.agent, Space()
    if agent.get("optimizer") in _OPTIMIZERS:
        space["agent.optimizer"] = CategoricalDistribution(_OPTIMIZERS)
    for name, factors in _FACTORS.items():
        if agent.get(name):
            space[f"agent.{name}"] = _multiples(agent[name], factors)
    for name, usual in _RANGES.items():
        if agent.get(name):  # a zero is a choice to do without
            space[f"agent.{name}"] = widened(usual, agent[name])
    if with_budget:
        space["total_steps"] = _multiples(settings.total_steps, _BUDGETS)
    return space


def _multiples(size: int | list[int], factors: Iterable[float]) -> CategoricalDistribution:
    def times(factor: float) -> Any:
        if isinstance(size, int):
            return math.ceil(size * factor)
        return _as_choice([math.ceil(width * factor) for width in size])

    return CategoricalDistribution([*dict.fromkeys(map(times, factors))])


def _as_choice(value: Any) -> Any:
    """Return a setting's value as `distribution_of` spells it among the choices."""
    if isinstance(value, str | int | float):
        return value
    return parsed(as_overrides({"a.b.c": value}))[0].get_value_element_as_str()


def widened(distribution: BaseDistribution, value: Any) -> BaseDistribution:
    """Return one of the default distributions, with room for this value."""
    if held(distribution, value) is not None:
        return distribution
    if isinstance(distribution, CategoricalDistribution):
        return CategoricalDistribution([*distribution.choices, _as_choice(value)])
    assert isinstance(distribution, FloatDistribution)
    if not isinstance(value, int | float) or (distribution.log and value <= 0):
        return distribution
    low, high = min(distribution.low, value), max(distribution.high, value)
    return FloatDistribution(low, high, log=distribution.log)


def held(distribution: BaseDistribution, value: Any) -> Any:
    """Return a setting's value as the distribution would draw it, or None if it never would."""
    if isinstance(distribution, CategoricalDistribution):
        return next((one for one in distribution.choices if one == _as_choice(value)), None)
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    if not isinstance(value, int | float) or not distribution.low <= value <= distribution.high:
        return None
    steps = (value - distribution.low) / distribution.step if distribution.step else 0
    return value if math.isclose(steps, round(steps)) else None


def distribution_of(override: Override) -> BaseDistribution:
    """Return the distribution of a `choice`, an `a,b`, a `range` or an `interval`."""
    sweep = override.value()
    try:
        if isinstance(sweep, IntervalSweep):
            assert sweep.start is not None and sweep.end is not None  # the grammar requires both
            log = "log" in sweep.tags
            if isinstance(sweep.start, int) and isinstance(sweep.end, int):
                return IntDistribution(sweep.start, sweep.end, log=log)
            return FloatDistribution(sweep.start, sweep.end, log=log)
        values: list[Any] = [*override.sweep_iterator(Transformer.encode)]
        if isinstance(sweep, RangeSweep) and values and not sweep.shuffle:
            kind: Any = IntDistribution if isinstance(values[0], int) else FloatDistribution
            return kind(min(values), max(values), step=abs(sweep.step))  # it stops before its end
        return CategoricalDistribution(values)
    except ValueError as error:
        raise InputError(f"Cannot search {override.input_line}: {error}") from None


def expression_of(distribution: BaseDistribution) -> str:
    """Return the sweep expression with which a user would ask for this distribution."""
    if isinstance(distribution, CategoricalDistribution):
        return f"choice({','.join(map(str, distribution.choices))})"
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    low, high, step = distribution.low, distribution.high, distribution.step
    if step and not distribution.log:
        return f"range({low:g},{high + step:g},{step:g})"
    interval = f"interval({low:g},{high:g})"
    interval = f"int({interval})" if step else interval
    return f"tag(log,{interval})" if distribution.log else interval


def suggested(trial: Trial, key: str, distribution: BaseDistribution) -> Any:
    """Return the trial's value for this key, which it draws unless it has one."""
    if isinstance(distribution, CategoricalDistribution):
        return trial.suggest_categorical(key, distribution.choices)
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    suggest: Any = (
        trial.suggest_int if isinstance(distribution, IntDistribution) else trial.suggest_float
    )
    low, high = distribution.low, distribution.high
    return suggest(key, low, high, step=distribution.step, log=distribution.log)


def rounded(value: Any) -> Any:
    """Return a drawn value as it is trained with: a float has four digits, as a member's has."""
    return float(f"{value:.4g}") if isinstance(value, float) and not value.is_integer() else value


def words_of(point: Mapping[str, Any]) -> list[str]:
    """Return the overrides that give a run these values."""
    return [f"{key}={rounded(value)}" for key, value in point.items()]


@dataclasses.dataclass(frozen=True)
class Search:
    """What a study searches, and where it begins.

    Attributes:
        space: Each searched key's distribution.
        start: The first trial's values. A key is missing if its distribution lacks its default.
        by_default: The keys that the user did not ask for.
    """

    space: Space
    start: Point
    by_default: frozenset[str]
