"""The trend tests, on correlated noise with and without a drift."""

import numpy as np
import pytest
from scipy.signal import lfilter

from gfdl.analysis.rates import Series
from gfdl.analysis.trend import compute_object_trend_p_value, compute_series_trend_p_value
from tests.time_simulations import simulate_autoregression

FRAME_COUNT, FEATURE_COUNT = 60, 24


def count_trends(simulate, draw_count):
    draws = (simulate(np.random.default_rng(seed)) for seed in range(draw_count))
    return sum(compute_series_trend_p_value(vectors) < 0.05 for vectors in draws)


@pytest.mark.parametrize("autocorrelation", [0.8, 0.97])
def test_correlated_noise_has_no_trend(autocorrelation):
    def simulate(rng):
        return simulate_autoregression(rng, (FRAME_COUNT, FEATURE_COUNT), autocorrelation)

    assert count_trends(simulate, 10) <= 1


def test_visible_change_refutes_sensor_noise_but_not_wandering_light():
    rng = np.random.default_rng(0)
    steps = rng.normal(size=(60, 64))
    diffusion = lfilter([1], [1, -0.96], rng.normal(size=(560, 1024)), axis=0)[500:]  # Stationary.
    assert compute_series_trend_p_value(diffusion) > 0.05
    assert compute_series_trend_p_value(diffusion, has_visible_change=True) < 0.05

    light = np.outer(np.sin(np.linspace(0, 7, 60)), 5 * rng.normal(size=64)) + steps
    assert compute_series_trend_p_value(light, has_visible_change=True) > 0.05


def test_wandering_light_has_no_trend():
    def simulate(rng):
        light = rng.normal(size=FRAME_COUNT).cumsum()
        noise = rng.normal(size=(FRAME_COUNT, FEATURE_COUNT))
        return np.outer(light, rng.normal(size=FEATURE_COUNT)) + noise

    assert count_trends(simulate, 20) <= 2


@pytest.mark.parametrize(("changing_fraction", "min_count"), [(1, 5), (0.3, 3)])
def test_drift_is_found_with_or_without_a_plateau(changing_fraction, min_count):
    def simulate(rng):
        course = np.linspace(0, 1 / changing_fraction, FRAME_COUNT).clip(max=1)
        noise = simulate_autoregression(rng, (FRAME_COUNT, FEATURE_COUNT), 0.5)
        return np.outer(course, rng.normal(0, 10, FEATURE_COUNT)) + noise

    assert count_trends(simulate, 5) >= min_count


def test_identical_frames_and_short_series_have_no_trend():
    assert compute_series_trend_p_value(np.ones((30, 4))) == 1
    assert np.isnan(compute_series_trend_p_value(np.eye(4)))


@pytest.mark.parametrize(("slope", "min_count", "max_count"), [(0, 0, 8), (2, 95, 100)])
def test_objects_are_the_evidence_for_a_trend(slope, min_count, max_count):
    days = np.arange(15.0)
    draws = np.random.default_rng(0).normal(slope, 1, (100, 4, len(days))).cumsum(axis=2)
    p_values = [compute_object_trend_p_value([Series(days, row) for row in rows]) for rows in draws]
    assert min_count <= np.less(p_values, 0.05).sum() <= max_count
