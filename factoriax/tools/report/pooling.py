"""Pooling the rows of a training curve, each of which may hold only a few episodes."""

import numpy as np

POOLED_EPISODES = 256


def pooled(curve: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return a `[2, n]` curve at the same steps, each value a mean over neighbouring episodes.

    `counts` is the curve of episodes in each row. A point takes in as many rows on either side as
    hold `POOLED_EPISODES`, up to a tenth of all rows on each. It takes in no more later rows than
    earlier ones, which would lift the start of a rising curve.
    """
    steps, values = curve
    weights, result = np.interp(steps, *counts), values.copy()
    for row in range(len(steps)):
        for reach in range(min(row, len(steps) // 10) + 1):
            window = slice(row - reach, row + reach + 1)
            if weights[window].sum() >= POOLED_EPISODES:
                break
        if reach and weights[window].sum() > 0:
            result[row] = np.average(values[window], weights=weights[window])
    return np.stack([steps, result])
