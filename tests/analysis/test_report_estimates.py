import numpy as np
import pytest

from factoriax.tools.report.estimates import band, estimate, interquartile_mean


@pytest.mark.parametrize(
    ("values", "expected"),
    [([5], 5), ([1, 2, 6], 3), ([100, 1, 2, 4], 3), ([-99, 0, 1, 2, 3, 10, 50, 99], 4)],
)
def test_interquartile_mean(values, expected):
    assert interquartile_mean(values) == expected


def test_one_seed_has_no_interval():
    np.testing.assert_equal(tuple(estimate([3.0])), (3, np.nan, np.nan))


def test_intervals_hold_the_truth_about_as_often_as_they_claim():
    samples = np.random.default_rng(0).normal(size=(200, 20))
    covered = [low <= 0 <= high for _, low, high in map(estimate, samples)]
    assert 0.89 <= np.mean(covered) <= 0.98
    assert estimate(samples[0]) == estimate(samples[0, ::-1])


def test_a_band_interpolates_and_never_extends_a_curve():
    curves = [np.array([[0, 20], [0, 4]]), np.array([[0, 10, 20, 30], [2, 4, 6, 9]])]
    expected = [[0, 10, 20, 30], [1, 3, 5, 9], [0, 2, 4, np.nan], [2, 4, 6, np.nan]]
    np.testing.assert_equal(band(curves), expected)
