"""Intervals and tests on one value for each object, valid for few objects and unequal spread."""

from typing import NamedTuple

import numpy as np
from scipy import stats

SIGNIFICANCE_LEVEL = 0.05
MIN_OBJECT_COUNT = 3  # For an interval, and in each group of a comparison.
MIN_COUNT_FOR_SIGN_INTERVAL = 6  # Fewer values give no distribution-free 95% interval of a median.
_CONFIDENCE_LEVEL = 1 - SIGNIFICANCE_LEVEL
_LINEAR_RANGE = 0.25  # Of the mean magnitude: where `stabilize_variance` is not logarithmic.
_PRIOR_DEGREES_OF_FREEDOM = 2
_MAX_OUTLIER_FRACTION = 0.2


class Outliers(NamedTuple):
    """For each value, how it compares with the values that are not more extreme."""

    deviations: np.ndarray  # From their mean.
    scores: np.ndarray  # The deviation's magnitude, in standard errors.
    is_significant: np.ndarray


def estimate_mean(values: np.ndarray) -> np.ndarray:
    """Return the mean over axis 0 and its 95% Student's t interval, stacked as (mean, low, high).

    NaN in `values` (n_objects, ...) is ignored. Under MIN_OBJECT_COUNT values give a NaN interval.
    """
    counts = np.isfinite(values).sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = np.nansum(values, axis=0) / counts
        errors = np.sqrt(np.nansum((values - means) ** 2, axis=0) / (counts - 1) / counts)
    degrees_of_freedom = np.where(counts >= MIN_OBJECT_COUNT, counts - 1, np.nan)
    margins = errors * stats.t.isf(SIGNIFICANCE_LEVEL / 2, degrees_of_freedom)
    return np.stack([means, means - margins, means + margins])


def estimate_median_time(event_times: np.ndarray, last_times: np.ndarray) -> np.ndarray:
    """Return the Kaplan–Meier median of `event_times` and its 95% interval as (median, low, high).

    An object whose event time is NaN is censored at its entry in `last_times`. A result is infinite
    where the follow-up is too short to bound it. The lower bound takes each censored event to come
    at once, and the upper bound takes it never to come.
    """
    is_censored = np.isnan(event_times)
    times = np.where(is_censored, last_times, event_times)
    survival = stats.ecdf(stats.CensoredData.right_censored(times, is_censored)).sf
    probabilities = survival.probabilities.round(9)
    first = survival.quantiles[probabilities <= 0.5].min(initial=np.inf)
    second = survival.quantiles[probabilities < 0.5].min(initial=np.inf)
    median = (first + second) / 2 if np.isfinite(second) else first

    if len(times) >= MIN_COUNT_FOR_SIGN_INTERVAL:
        low = stats.quantile_test(times).confidence_interval(_CONFIDENCE_LEVEL).low
        latest_times = np.where(is_censored, np.finfo(float).max, times)
        high = stats.quantile_test(latest_times).confidence_interval(_CONFIDENCE_LEVEL).high
        return np.array([median, low, high if high <= times.max() else np.inf])
    _, low, high = estimate_mean(times)
    if is_censored.any() and len(times) >= MIN_OBJECT_COUNT:
        high = np.inf
    return np.array([median, low, high])


def stabilize_variance(values: np.ndarray) -> np.ndarray:
    """Return asinh of the scaled `values`: like a logarithm, but defined at and below zero."""
    scale = _LINEAR_RANGE * np.mean(np.abs(values))
    return np.arcsinh(values / (scale or 1))


def compare_means(first: np.ndarray, second: np.ndarray, tolerance: float = 0) -> float:
    """Return the two-sided p-value of Welch's t-test on the variance-stabilized values.

    A relative difference up to `tolerance` counts as none, to allow for a bias of the measurement.
    NaN values are ignored. The result is NaN if either sample has under MIN_OBJECT_COUNT values.
    """
    first, second = first[np.isfinite(first)], second[np.isfinite(second)]
    smaller_count = min(len(first), len(second))
    if smaller_count < MIN_OBJECT_COUNT:
        return np.nan
    samples = np.split(stabilize_variance(np.concatenate([first, second])), [len(first)])
    difference = max(abs(samples[0].mean() - samples[1].mean()) - tolerance, 0)
    first_spread, second_spread = (sample.std(ddof=1) + 1e-12 for sample in samples)
    result = stats.ttest_ind_from_stats(
        difference, first_spread, len(first), 0, second_spread, len(second), equal_var=False
    )
    # Welch's degrees of freedom are too many when a small sample's spread is low by chance, so
    # they are capped at those of two samples of the smaller size.
    capped_p_value = 2 * stats.t.sf(abs(result.statistic), 2 * (smaller_count - 1))
    return float(max(result.pvalue, capped_p_value))


def adjust_p_values(p_values: np.ndarray) -> np.ndarray:
    """Return Holm's adjustment of `p_values` for multiple tests. NaN stays, and is no test."""
    order = np.argsort(p_values)
    factors = np.isfinite(p_values).sum() - np.arange(len(p_values))
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(factors * p_values[order])
    return np.minimum(adjusted, 1)


def find_outliers(values: np.ndarray, typical_spread: float, significance_level: float) -> Outliers:
    """Test `values` (n_objects,) for outliers by the generalized extreme Studentized deviate.

    A few values say little about their spread, so its estimate is shrunk toward the standard
    deviation `typical_spread`. `significance_level` is for all values together. NaN values, and all
    values if there are under MIN_OBJECT_COUNT, get a NaN deviation and score.
    """
    deviations, scores = np.full((2, len(values)), np.nan)
    is_significant = np.zeros(len(values), bool)
    is_finite = np.isfinite(values)
    if is_finite.sum() < MIN_OBJECT_COUNT:
        return Outliers(deviations, scores, is_significant)
    is_remaining = is_finite.copy()
    for _ in range(max(1, int(_MAX_OUTLIER_FRACTION * is_finite.sum()))):
        rows = np.flatnonzero(is_remaining)
        count = len(rows)
        residuals = values[rows] - values[rows].mean()
        deviations[rows] = residuals * count / (count - 1)  # From the mean of the others.
        other_squares = np.sum(residuals**2) - residuals * deviations[rows]
        degrees_of_freedom = count - 2 + _PRIOR_DEGREES_OF_FREEDOM
        variances = other_squares + _PRIOR_DEGREES_OF_FREEDOM * typical_spread**2
        variances *= count / (count - 1) / degrees_of_freedom
        scores[rows] = np.abs(deviations[rows]) / np.sqrt(variances)
        extreme_row = rows[scores[rows].argmax()]
        is_remaining[extreme_row] = False
        if 2 * count * stats.t.sf(scores[extreme_row], degrees_of_freedom) < significance_level:
            is_significant = is_finite & ~is_remaining
    return Outliers(deviations, scores, is_significant)
