import numpy as np
import pytest

from factoriax.trainer.tracking.gaming import empty_rise

RISING, FLAT = np.minimum(np.arange(40) / 20, 1), np.zeros(40)


def rows(returns, successes=FLAT, scores=FLAT, prefix="episode/"):
    keys = [prefix + name for name in ("return", "success", "score")]
    ended = [
        dict(zip(keys, row, strict=True)) for row in zip(returns, successes, scores, strict=False)
    ]
    return [{"ppo/entropy": 2.0}, *ended, dict.fromkeys(keys)]


def test_a_return_that_rises_without_success_is_found():
    assert empty_rise(rows(100 + 1000 * RISING, FLAT + 0.01)) == pytest.approx((175, 1100, 0.01))
    assert empty_rise(rows(RISING - 2, prefix="levels/a/"), "levels/a/").last_return == -1


def test_a_rising_score_is_progress_only_where_the_level_asks_for_score():
    assert empty_rise(rows(RISING, scores=RISING))
    assert not empty_rise(rows(RISING, scores=RISING), by_score=True)
    assert empty_rise(rows(RISING, scores=-RISING), by_score=True)


@pytest.mark.parametrize(
    "ordinary",
    [
        rows(RISING, successes=RISING),
        rows(RISING, successes=FLAT + 0.4),
        rows([0] * 39 + [0.01], successes=[0] * 39 + [0.01]),
        rows(-RISING),
        rows(FLAT),
        rows(1000 + RISING),
        rows([0, 1, 2]),
        [],
    ],
)
def test_success_a_return_that_hardly_rises_and_a_short_run_pass(ordinary):
    assert empty_rise(ordinary) is None


def test_noise_is_no_rise():
    noises = np.random.RandomState(0).randn(200, 60)
    assert not any(empty_rise(rows(noise, np.zeros(60), noise)) for noise in noises)
