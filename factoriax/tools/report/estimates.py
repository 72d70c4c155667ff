"""The interquartile mean over seeds, and its bootstrap interval."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 2000
MAX_RANGE_SEEDS = 3  # up to here, a 95% bootstrap interval is no more than the seeds' range
_POINTS = 100  # the most steps at which curves are compared


class Estimate(NamedTuple):
    """`low` and `high` bound the interval that `interval_name` names. NaN for one seed."""

    value: float
    low: float
    high: float


def interquartile_mean(values: ArrayLike) -> np.ndarray:
    """Over the last axis, without the lowest and the highest quarter, each rounded down."""
    ordered = np.sort(values)
    count = ordered.shape[-1]
    return np.asarray(ordered[..., count // 4 : count - count // 4].mean(axis=-1))


def interval_name(seeds: int) -> str:
    return "" if seeds < 2 else "range" if seeds <= MAX_RANGE_SEEDS else "95% interval"


def estimate(values: ArrayLike) -> Estimate:
    """By the percentile bootstrap. The same values, in any order, give the same interval."""
    ordered = np.sort(values)
    if len(ordered) == 1:
        return Estimate(float(ordered[0]), np.nan, np.nan)
    if len(ordered) <= MAX_RANGE_SEEDS:
        return Estimate(float(ordered.mean()), float(ordered[0]), float(ordered[-1]))
    resamples = np.random.default_rng(0).choice(ordered, (RESAMPLES, len(ordered)))
    low, high = np.percentile(interquartile_mean(resamples), [2.5, 97.5])
    return Estimate(float(interquartile_mean(ordered)), float(low), float(high))


def shared_steps(curves: Sequence[np.ndarray]) -> np.ndarray:
    """Some of the steps at which these `[2, n]` curves have points, the first and last included."""
    steps = np.unique(np.concatenate([curve[0] for curve in curves]))
    return steps[np.linspace(0, len(steps) - 1, min(len(steps), _POINTS)).round().astype(int)]


def values_at(curves: Sequence[np.ndarray], steps: np.ndarray) -> np.ma.MaskedArray:
    """`[steps, curves]`: interpolated, and masked beyond each curve's ends."""
    values = [np.interp(steps, x, y, left=np.nan, right=np.nan) for x, y in curves]
    masked: np.ma.MaskedArray = np.ma.masked_invalid(np.transpose(values))
    return masked


def band(curves: Sequence[np.ndarray]) -> np.ndarray:
    """`[4, n]`: steps, and the three parts of the estimate over the curves that reach each."""
    steps = shared_steps(curves)
    estimates = [estimate(values.compressed()) for values in values_at(curves, steps)]
    return np.vstack([steps, np.transpose(estimates)])
