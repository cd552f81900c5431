"""How one series of measurements changes: its rate, and when it reaches a level."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.stats import norm

_GRID_SIZE = 40
_MAX_KNOT_COUNT = 128
_KNOT_PENALTY = 4.0  # Added to BIC's log(n), in noise variances, since a knot is searched for.
_MIN_NOISE = 1e-6


class Series(NamedTuple):
    """One object's measurements, with one value for each of its distinct, increasing times."""

    times: np.ndarray
    values: np.ndarray

    @classmethod
    def from_samples(cls, times: np.ndarray, values: np.ndarray) -> Self:
        """Return the series of the mean of `values` at each of `times`, which may be unsorted."""
        distinct_times, indices = np.unique(times, return_inverse=True)
        return cls(distinct_times, np.bincount(indices, values) / np.bincount(indices))

    @property
    def duration(self) -> float:
        """The time from the first measurement to the last."""
        return float(self.times[-1] - self.times[0])

    def truncate(self, duration: float) -> Self:
        """Return the measurements within `duration` of the first, and at least two."""
        count = max(2, np.count_nonzero(self.times - self.times[0] <= duration))
        return type(self)(self.times[:count], self.values[:count])


class Ramp(NamedTuple):
    """A value that is constant, changes at `rate` from `start` to `end`, and is constant again."""

    rate: float
    rate_error: float  # The standard error of `rate` that the noise alone causes.
    start: float
    end: float


def estimate_noise(all_series: Sequence[Series]) -> float:
    """Return a robust standard deviation of the noise, pooled over `all_series`.

    Each value is compared with the line through its two neighbors (Gasser et al., 1986).
    """
    residuals = []
    for times, values in all_series:
        weights = (times[2:] - times[1:-1]) / (times[2:] - times[:-2])
        interpolated = weights * values[:-2] + (1 - weights) * values[2:]
        residuals.extend(
            (values[1:-1] - interpolated) / np.sqrt(1 + weights**2 + (1 - weights) ** 2)
        )
    if not residuals:
        return _MIN_NOISE
    return max(float(np.median(np.abs(residuals)) / norm.ppf(0.75)), _MIN_NOISE)


def fit_ramp(series: Series, noise: float, min_change: float) -> Ramp:
    """Fit a ramp to `series` by least squares. All fields are NaN if it has only one time.

    A constant stretch at either end is kept only if it improves the fit by more than `noise` (a
    standard deviation) explains, and the ramp spans at least `min_change`. Otherwise the result is
    the ordinary least-squares line.
    """
    times, values = series
    if len(times) < 2:
        return Ramp(np.nan, np.nan, np.nan, np.nan)
    knot_count = min(2 * len(times) - 1, _MAX_KNOT_COUNT)
    knots = np.interp(np.linspace(0, len(times) - 1, knot_count), np.arange(len(times)), times)
    # A ramp is the difference of two hinge functions, so their products give every ramp's fit.
    hinges = np.maximum(times[:, None] - knots, 0)
    hinges -= hinges.mean(axis=0)
    gram, products = hinges.T @ hinges, hinges.T @ values
    starts, ends = np.triu_indices(knot_count, 2)  # At least one sampling interval apart.
    squared_norms = gram[starts, starts] + gram[ends, ends] - 2 * gram[starts, ends]
    rates = (products[starts] - products[ends]) / squared_norms

    inner_knot_counts = (starts > 0).astype(int) + (ends < knot_count - 1)
    penalties = inner_knot_counts * (_KNOT_PENALTY + np.log(len(times))) * noise**2
    is_allowed = np.abs(rates) * (knots[ends] - knots[starts]) >= min_change
    is_allowed |= inner_knot_counts == 0
    best = np.argmax(np.where(is_allowed, rates**2 * squared_norms - penalties, -np.inf))
    rate_error = noise / np.sqrt(squared_norms[best])
    return Ramp(rates[best], rate_error, knots[starts[best]], knots[ends[best]])


def find_crossing_time(series: Series, level: float) -> float:
    """Return when the increasing isotonic fit of `series` reaches `level`; NaN if it never does."""
    fitted = isotonic_regression(series.values).x
    index = int(np.searchsorted(fitted, level))
    if index == len(fitted):
        return np.nan
    bracket = slice(max(index - 1, 0), index + 1)
    return float(np.interp(level, fitted[bracket], series.times[bracket]))


def interpolate_series(all_series: Sequence[Series]) -> tuple[np.ndarray, np.ndarray]:
    """Return evenly spaced times, and the values (n_series, n_times); NaN outside a series."""
    start = min(series.times[0] for series in all_series)
    end = max(series.times[-1] for series in all_series)
    times = np.linspace(start, end, _GRID_SIZE)
    values = [np.interp(times, *series, left=np.nan, right=np.nan) for series in all_series]
    return times, np.array(values)
