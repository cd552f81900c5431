"""Tests of whether measurements drift over time, beyond what correlated noise does."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import stats

from gfdl.analysis.rates import Series
from gfdl.analysis.statistics import MIN_OBJECT_COUNT

SURROGATE_COUNT = 999
_MIN_TIME_COUNT = 6  # Fewer points of a random walk are monotonic in more than 5% of draws.
_MAX_TIME_COUNT = 256  # Longer series are averaged down to it.
_BLOCK_COUNT = 16
_MAX_DIMENSION_COUNT = 128
# The noise's longest time constant, as a fraction of the series; a longer memory is a drift. Few
# photos are taken far apart, so their noise has less memory than that of a video's frames.
_MAX_VIDEO_MEMORY, _MAX_PHOTO_MEMORY = 1 / 2, 1 / 8
_MIN_VIDEO_LENGTH = 40
# Features saturate with the light, which hides some of its returns, so this p-value is multiplied.
_WALK_P_VALUE_FACTOR = 2
_AUTOCORRELATIONS = np.linspace(0, 0.995, 200)
# Two objects' held-out readings each depend on the other, which can double the mean's variance.
_CROSS_VALIDATION_INFLATION = 2.0


def compute_object_trend_p_value(all_series: Sequence[Series]) -> float:
    """Return the p-value of a t-test that the objects' correlations with time average zero.

    Each of `all_series` is one piece of evidence, so its autocorrelation does not matter. The
    result is NaN if under MIN_OBJECT_COUNT of them have two times.
    """
    correlations = [
        np.corrcoef(times, values)[0, 1] if np.ptp(values) else 0.0
        for times, values in all_series
        if len(times) > 1
    ]
    if len(correlations) < MIN_OBJECT_COUNT:
        return np.nan
    error = np.sqrt(_CROSS_VALIDATION_INFLATION * np.var(correlations, ddof=1) / len(correlations))
    statistic = np.mean(correlations) / max(error, 1e-12)
    return float(2 * stats.t.sf(abs(statistic), len(correlations) - 1))


def compute_series_trend_p_value(vectors: np.ndarray, has_visible_change: bool = False) -> float:
    """Return the p-value that `vectors` (n_times, n_features), in order of time, have no trend.

    A trend must beat two kinds of surrogate series, so this is the larger of two p-values:

    - AR(1) noise with the series' own autocorrelation and covariance, as from a sensor or a codec.
      The series must move further from its past than that noise does.
    - A random walk in one direction, as from wandering light, plus the series' own white noise.
      The series must return toward its past less than that walk does.

    `has_visible_change` means that the pixels end further from their start than a sensor or a codec
    takes them. For a video that refutes the first kind, which `vectors` have no scale to do.

    No model is learned from time, so the test is valid whatever was trained on the series. The
    result is NaN if the series is too short.
    """
    if len(vectors) < _MIN_TIME_COUNT:
        return np.nan
    if not np.ptp(vectors, axis=0).any():
        return 1.0
    coordinates = _compute_coordinates(vectors)
    averaging = _make_block_averaging(len(coordinates), _BLOCK_COUNT)
    block_means = averaging @ coordinates
    rng = np.random.default_rng(0)
    departure_count = 0
    if not (has_visible_change and len(vectors) >= _MIN_VIDEO_LENGTH):
        noise = _simulate_autoregression(coordinates, averaging, rng)
        departure_count = int(np.sum(_measure_departure(noise) >= _measure_departure(block_means)))
    walks = _simulate_random_walk(coordinates, averaging, rng)
    return_count = int(np.sum(_measure_return(walks) <= _measure_return(block_means)))
    count = max(1 + departure_count, _WALK_P_VALUE_FACTOR * (1 + return_count))
    return float(min(count / (1 + SURROGATE_COUNT), 1))


def _compute_coordinates(vectors: np.ndarray) -> np.ndarray:
    """Return the principal coordinates of the standardized `vectors`, at most _MAX_TIME_COUNT."""
    if len(vectors) > _MAX_TIME_COUNT:
        vectors = np.array([part.mean(axis=0) for part in np.array_split(vectors, _MAX_TIME_COUNT)])
    centered = vectors - vectors.mean(axis=0, dtype=float)
    variances = centered.var(axis=0)
    standardized = centered / np.sqrt(variances + variances.mean())
    eigenvalues, eigenvectors = np.linalg.eigh(standardized @ standardized.T)
    return eigenvectors * np.sqrt(eigenvalues.clip(0))


def _make_block_averaging(time_count: int, max_block_count: int) -> np.ndarray:
    """Return the matrix (n_blocks, time_count) that averages contiguous blocks of a series."""
    block_count = min(max_block_count, time_count)
    block_indices = np.arange(time_count) * block_count // time_count
    is_member = block_indices == np.arange(block_count)[:, None]
    return is_member / is_member.sum(axis=1, keepdims=True)


def _simulate_autoregression(
    coordinates: np.ndarray, averaging: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the block means (SURROGATE_COUNT, n_blocks, n) of AR(1) series like `coordinates`."""
    indices = np.arange(len(coordinates))
    lags = np.abs(indices[:, None] - indices)
    # Match the expected ratio of squared steps to the sample variance, which corrects the bias
    # that centering a short series gives to its autocorrelation.
    mean_correlations = (
        _AUTOCORRELATIONS[:, None] ** indices @ np.bincount(lags.ravel()) / lags.size
    )
    expected_ratios = 2 * (1 - _AUTOCORRELATIONS) / (1 - mean_correlations)
    ratio = np.mean(np.diff(coordinates, axis=0) ** 2) / np.mean(coordinates**2)
    autocorrelation = _AUTOCORRELATIONS[np.abs(expected_ratios - ratio).argmin()]

    max_memory = _MAX_VIDEO_MEMORY if len(indices) >= _MIN_VIDEO_LENGTH else _MAX_PHOTO_MEMORY
    autocorrelation = min(autocorrelation, np.exp(-1 / (max_memory * len(indices))))
    innovations = coordinates[1:] - autocorrelation * coordinates[:-1]
    block_covariance = averaging @ autocorrelation**lags @ averaging.T
    return np.linalg.cholesky(block_covariance) @ _simulate_noise(innovations, len(averaging), rng)


def _simulate_random_walk(
    coordinates: np.ndarray, averaging: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the block means of noisy walks of the light that vary as `coordinates` do."""
    block_count, time_count = averaging.shape
    white_noise = np.diff(coordinates, n=2, axis=0) / np.sqrt(6)  # 6 = 1² + 2² + 1².
    surrogates = _simulate_noise(white_noise * np.sqrt(block_count / time_count), block_count, rng)
    total_variance = (averaging @ coordinates).var(axis=0).sum()
    walk_variance = max(total_variance - surrogates.var(axis=1).sum(axis=1).mean(), 0)
    walks = rng.normal(size=(SURROGATE_COUNT, time_count)).cumsum(axis=1) @ averaging.T
    surrogates[..., 0] += walks * np.sqrt(walk_variance / walks.var(axis=1, keepdims=True))
    return surrogates


def _simulate_noise(samples: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """Return white noise (SURROGATE_COUNT, length, n) with the principal variances of `samples`."""
    singular_values = np.linalg.svdvals(samples - samples.mean(axis=0))[:_MAX_DIMENSION_COUNT]
    deviations = singular_values / np.sqrt(len(samples) - 1)
    return deviations * rng.normal(size=(SURROGATE_COUNT, length, len(deviations)))


def _measure_departure(points: np.ndarray) -> np.ndarray:
    """Return the relative mean growth of squared distance with lag, for (..., n_blocks, n)."""
    squared_distances = _compute_squared_distances(points)
    return _compute_gains(squared_distances).mean(axis=-1) / squared_distances.mean(axis=(-2, -1))


def _measure_return(points: np.ndarray) -> np.ndarray:
    """Return the largest fall of distance with lag, as a fraction of the largest distance."""
    distances = np.sqrt(_compute_squared_distances(points))
    return np.maximum(-_compute_gains(distances).min(axis=-1), 0) / distances.max(axis=(-2, -1))


def _compute_gains(distances: np.ndarray) -> np.ndarray:
    """Return d(i, k) − d(i, j) and d(i, k) − d(j, k) for all i < j < k, along the last axis."""
    first, middle, last = np.transpose(list(combinations(range(distances.shape[-1]), 3)))
    outer = distances[..., first, last]
    gains = [outer - distances[..., first, middle], outer - distances[..., middle, last]]
    return np.concatenate(gains, axis=-1)


def _compute_squared_distances(points: np.ndarray) -> np.ndarray:
    """Return the squared distances (..., n_blocks, n_blocks) among `points` (..., n_blocks, n)."""
    gram = points @ points.swapaxes(-2, -1)
    squared_norms = np.diagonal(gram, axis1=-2, axis2=-1)
    return np.maximum(squared_norms[..., None] + squared_norms[..., None, :] - 2 * gram, 0)
