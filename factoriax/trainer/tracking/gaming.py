"""Telling from a run's metrics that its agent is paid for something other than the task."""

import itertools
import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

_FAILING = 0.25  # a success rate below this
_FEWEST_ROWS = 6
_NOISES = 3  # a rise is this many times the usual change from one row to the next
_SHARE = 0.1  # and this share of the return's size
_IN_STEP = 0.9  # the correlation from which success accounts for the return


class EmptyRise(NamedTuple):
    first_return: float
    last_return: float
    success: float  # at the end


def empty_rise(
    rows: Sequence[Mapping[str, Any]], prefix: str = "episode/", by_score: bool = False
) -> EmptyRise | None:
    """The return's rise over one member's rows, if it brought no success.

    On a level that is judged `by_score`, a rising score is progress too.
    """
    keys = [prefix + name for name in ("return", "success", "score")]
    known = [row for row in rows if all(row.get(key) is not None for key in keys)]
    if len(known) < _FEWEST_ROWS:
        return None
    returns, successes, scores = ([row[key] for row in known] for key in keys)
    (first, last), success = _ends(returns), _ends(successes)[1]
    rises = _rises(returns, _NOISES) and last - first > _SHARE * max(abs(first), abs(last))
    if not rises or success >= _FAILING or (by_score and _rises(scores, 1)):
        return None
    if len(set(successes)) > 1 and statistics.correlation(returns, successes) >= _IN_STEP:
        return None
    return EmptyRise(first, last, success)


def _ends(values: Sequence[float]) -> tuple[float, float]:
    """The means of the first and the last tenth, or of two rows."""
    count = max(len(values) // 10, 2)
    return statistics.fmean(values[:count]), statistics.fmean(values[-count:])


def _rises(values: Sequence[float], noises: float) -> bool:
    first, last = _ends(values)
    noise = statistics.median(abs(b - a) for a, b in itertools.pairwise(values))
    return last - first > noises * noise
