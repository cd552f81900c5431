"""Rates of series with a known course, and the comparisons between them."""

import numpy as np
import pytest

from gfdl.analysis.comparisons import compare_groups, diagnose_objects
from gfdl.analysis.rates import Series, estimate_noise, find_crossing_time, fit_ramp

NOISE = 0.03
MIN_CHANGE = 0.2


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def make_series(rng, duration, follow_up=20, delay=0):
    days = np.arange(follow_up + 1.0)
    return Series(days, np.clip((days - delay) / duration, 0, 1) + rng.normal(0, NOISE, len(days)))


def make_group(rng, count, duration, follow_up=20):
    return [make_series(rng, duration * rng.lognormal(0, 0.1), follow_up) for _ in range(count)]


def get_verdicts(group):
    return diagnose_objects({"all": group}, NOISE, MIN_CHANGE).verdict.tolist()


@pytest.mark.parametrize(
    ("duration", "follow_up", "delay"), [(4, 5, 0), (4, 60, 0), (5.5, 30, 9), (40, 20, 0)]
)
def test_rate_and_crossing_time_describe_the_change_alone(rng, duration, follow_up, delay):
    series = make_series(rng, duration, follow_up, delay)
    assert fit_ramp(series, NOISE, MIN_CHANGE).rate == pytest.approx(1 / duration, rel=0.15)
    assert find_crossing_time(series, 0.4) == pytest.approx(delay + 0.4 * duration, rel=0.15)


def test_constant_series_has_no_rate_and_never_arrives(rng):
    for _ in range(50):
        series = make_series(rng, np.inf)
        assert abs(fit_ramp(series, NOISE, MIN_CHANGE).rate) < 0.005
        assert np.isnan(find_crossing_time(series, 0.5))


def test_noise_estimate_ignores_the_change(rng):
    assert estimate_noise(make_group(rng, 20, 4)) == pytest.approx(NOISE, rel=0.2)


def test_curved_course_does_not_differ_from_itself_followed_longer(rng):
    def make_saturating_group(follow_up):
        days = np.arange(follow_up + 1.0)
        return [Series(days, 1 - np.exp(-days / tau)) for tau in rng.lognormal(1.4, 0.08, 6)]

    draws = [
        {"short": make_saturating_group(5), "long": make_saturating_group(20)} for _ in range(30)
    ]
    assert sum(compare_groups(groups, NOISE, MIN_CHANGE).differ[0] for groups in draws) <= 3


def test_only_the_pairs_that_differ_are_named(rng):
    durations = {"cold": 16, "warm": 4, "lit": 4}
    groups = {name: make_group(rng, 3, duration) for name, duration in durations.items()}
    pairs = compare_groups(groups, NOISE, MIN_CHANGE)
    assert pairs[pairs.differ].slower.tolist() == ["cold", "cold"]


@pytest.mark.parametrize(
    ("duration", "delay", "expected"),
    [(3, 0, "is faster"), (35, 0, "is slower"), (10, 7, "lags")],
)
def test_verdict_names_the_cause(rng, duration, delay, expected):
    group = [make_series(rng, duration, delay=delay), *make_group(rng, 5, 10)]
    assert get_verdicts(group) == [expected, *[""] * 5]


def test_significant_but_small_difference_is_no_outlier(rng):
    group = [make_series(rng, duration) for duration in [8, *[10] * 40]]
    assert set(get_verdicts(group)) == {""}


@pytest.mark.parametrize("other_count", [1, 2, 7])
def test_backwards_object_is_flagged_in_a_group_of_any_size(rng, other_count):
    days, values = make_series(rng, 10)
    group = [Series(days, 1 - values), *make_group(rng, other_count, 10)]
    assert get_verdicts(group) == ["goes backwards", *[""] * other_count]
