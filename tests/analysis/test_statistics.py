"""Error rates of the tests and intervals, on values with a known truth."""

import numpy as np
import pytest

from gfdl.analysis import statistics

DRAW_COUNT = 300


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("object_count", [3, 6])
def test_interval_of_mean_has_nominal_coverage(rng, object_count):
    _, low, high = statistics.estimate_mean(rng.normal(5, 2, (object_count, 2000)))
    assert 0.93 < np.mean((low < 5) & (high > 5)) < 0.97


def test_two_values_give_a_mean_and_no_interval():
    result = statistics.estimate_mean(np.array([1, np.nan, 2]))
    np.testing.assert_array_equal(result, [1.5, np.nan, np.nan])


@pytest.mark.parametrize("object_count", [3, 5, 8])
def test_interval_of_median_time_covers_it_despite_censoring(rng, object_count):
    covered_count = 0
    for times in rng.lognormal(np.log(10), 0.25, (100, object_count)):
        observed = np.where(times < 13, times, np.nan)
        _, low, high = statistics.estimate_median_time(observed, np.full(object_count, 13))
        covered_count += low <= 10 <= high
    assert covered_count >= 90


@pytest.mark.parametrize(
    ("times", "expected"),
    [([1, 2, 3, np.nan, np.nan], 3), ([3, np.nan, np.nan], np.inf), ([1, 2, 4, 8], 3)],
)
def test_censored_objects_count_in_the_median_time(times, expected):
    assert statistics.estimate_median_time(np.array(times), np.full(len(times), 9))[0] == expected


@pytest.mark.parametrize("spreads", [(0.3, 0.1), (0.1, 0.3)])
def test_three_against_nine_seldom_differ_with_unequal_spread(rng, spreads):
    p_values = [
        statistics.compare_means(rng.normal(1, spreads[0], 3), rng.normal(1, spreads[1], 9))
        for _ in range(DRAW_COUNT)
    ]
    assert np.mean(np.less(p_values, 0.05)) < 0.09


def test_fourfold_difference_between_triplicates_is_found(rng):
    p_values = [
        statistics.compare_means(rng.lognormal(0, 0.2, 3), 4 * rng.lognormal(0, 0.2, 3))
        for _ in range(DRAW_COUNT)
    ]
    assert np.mean(np.less(p_values, 0.05)) > 0.97


def test_difference_within_the_tolerance_counts_as_none(rng):
    values = rng.normal(1, 0.01, 30)
    assert statistics.compare_means(values, 1.04 * values) < 0.001
    assert statistics.compare_means(values, 1.04 * values, tolerance=0.05) == 1


def test_two_objects_are_too_few_to_compare():
    assert np.isnan(statistics.compare_means(np.array([1, 1.1, np.nan]), np.array([4, 4.1, 4.2])))


def test_holm_adjustment_skips_missing_tests():
    adjusted = statistics.adjust_p_values(np.array([0.04, np.nan, 0.01, 0.03]))
    np.testing.assert_allclose(adjusted, [0.06, np.nan, 0.03, 0.06])


@pytest.mark.parametrize("object_count", [4, 20])
def test_normal_values_seldom_have_an_outlier(rng, object_count):
    samples = rng.normal(size=(DRAW_COUNT, object_count))
    flags = [statistics.find_outliers(values, 1, 0.05).is_significant.any() for values in samples]
    assert np.mean(flags) < 0.08


def test_two_outliers_do_not_mask_each_other(rng):
    values = np.concatenate([[8, 8.2], rng.normal(size=10)])
    assert np.flatnonzero(statistics.find_outliers(values, 1, 0.05).is_significant).tolist() == [
        0,
        1,
    ]
