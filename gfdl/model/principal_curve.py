"""A supervised principal curve: reads a continuous position from a feature vector.

Ridge regression of a spline basis of the position on the features gives a few discriminant
coordinates (optimal scoring). The curve is fitted to their cross-validated values, so it describes
unseen samples. It is parametrized by arc length, so a stretch of time without change has no extent.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.interpolate import BSpline
from scipy.optimize import isotonic_regression
from scipy.special import softmax

_BASIS_SIZE = 6
_SPLINE_DEGREE = 3
_GRID = np.linspace(0, 1, 201)
_RIDGE_PENALTIES = (0.15, 0.5, 1.5, 5.0)  # In units of the mean squared norm of a sample.
_INTERCEPT_VARIANCE = 100.0  # In the same units; large, so that the intercept is not penalized.
_COVARIANCE_SHRINKAGE = 0.02
_ALIGNMENT_COUNT = 2
_READING_TOLERANCE = 0.06  # The typical error of a series' readings.
_EPSILON = 1e-12


class PrincipalCurve(NamedTuple):
    """A linear map to coordinates with unit noise, and a curve in those coordinates."""

    center: np.ndarray  # (n_features,)
    projection: np.ndarray  # (n_features, n_coordinates)
    points: np.ndarray  # (n_points, n_coordinates), evenly spaced along the curve.
    position_range: np.ndarray  # (2,): the positions of the curve's ends.

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Return the position of each row of `features` (n_samples, n_features)."""
        coordinates = (features - self.center) @ self.projection
        return np.interp(_estimate_positions(coordinates, self.points), [0, 1], self.position_range)


def fit_principal_curve(
    features: np.ndarray, targets: np.ndarray, series_ids: np.ndarray, cv_groups: np.ndarray
) -> PrincipalCurve:
    """Fit a curve through `features` (n_samples, n_features) in the order of `targets`.

    `targets` are rough positions, whose range the curve spans. Samples with one value in
    `series_ids` are known to be in the order of their targets, but different series may advance at
    different speeds. Samples with one value in `cv_groups` are held out together.
    """
    center = features.mean(axis=0)
    variances = features.var(axis=0)
    scales = np.sqrt(variances + (variances.mean() or 1))  # Does not amplify quiet features.
    standardized = (features - center) / scales
    positions = _rescale_to_unit_range(targets)
    ridge = _GroupedRidge.select(standardized, _evaluate_basis(positions), cv_groups)

    curve, readings, positions = _fit_once(ridge, standardized, positions)
    for _ in range(_ALIGNMENT_COUNT if np.ptp(series_ids) else 0):
        positions = _align_series(positions, readings, series_ids)
        curve, readings, positions = _fit_once(ridge, standardized, positions)

    projection = (curve.projection / scales[:, None]).astype(np.float32)
    return PrincipalCurve(
        center, projection, curve.points, np.array([targets.min(), targets.max()])
    )


class _GroupedRidge(NamedTuple):
    """Kernel ridge regression whose leave-one-group-out predictions are a matrix product."""

    inverse_kernel: np.ndarray  # (n_samples, n_samples)
    held_out_operator: np.ndarray  # Maps responses to their held-out predictions.
    intercept_variance: float

    @classmethod
    def select(cls, features: np.ndarray, responses: np.ndarray, groups: np.ndarray) -> Self:
        """Return the regression whose penalty predicts held-out `responses` best."""
        kernel = (features @ features.T).astype(float)
        candidates = (cls.fit(kernel, penalty, groups) for penalty in _RIDGE_PENALTIES)
        return min(candidates, key=lambda ridge: ridge.compute_error(responses))

    @classmethod
    def fit(cls, kernel: np.ndarray, penalty: float, groups: np.ndarray) -> Self:
        """Return the regression on a linear `kernel` (n_samples, n_samples) with `penalty`."""
        scale = float(kernel.diagonal().mean()) or 1.0
        identity = np.eye(len(kernel))
        inverse = np.linalg.inv(kernel + scale * (_INTERCEPT_VARIANCE + penalty * identity))
        residual_operator = np.empty_like(inverse)
        for group in np.unique(groups):
            rows = np.flatnonzero(groups == group)
            residual_operator[rows] = np.linalg.solve(inverse[np.ix_(rows, rows)], inverse[rows])
        return cls(inverse, identity - residual_operator, scale * _INTERCEPT_VARIANCE)

    def compute_error(self, responses: np.ndarray) -> float:
        """Return the held-out squared error of `responses` (n_samples, n_responses)."""
        return float(np.sum((self.held_out_operator @ responses - responses) ** 2))


def _fit_once(
    ridge: _GroupedRidge, features: np.ndarray, positions: np.ndarray
) -> tuple[PrincipalCurve, np.ndarray, np.ndarray]:
    """Fit a curve to centered `features` at `positions` in [0, 1].

    Return the curve, the samples' cross-validated readings, and `positions` as arc lengths.
    """
    basis = _evaluate_basis(positions)
    responses = (basis - basis.mean(axis=0))[:, 1:]  # The full basis sums to 1.
    coordinates = ridge.held_out_operator @ responses
    whitening, points, arc_lengths = _fit_spline(coordinates, basis)
    readings = _estimate_positions(coordinates @ whitening, points)
    dual_weights = ridge.inverse_kernel @ responses @ whitening
    intercept = ridge.intercept_variance * dual_weights.sum(axis=0)
    center = np.zeros(features.shape[1])
    curve = PrincipalCurve(center, features.T @ dual_weights, points - intercept, _GRID[[0, -1]])
    return curve, readings, np.interp(positions, _GRID, arc_lengths)


def _fit_spline(
    coordinates: np.ndarray, basis: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Regress `coordinates` on the spline `basis`.

    Return the matrix that whitens the residuals, evenly spaced points of the whitened curve, and
    the relative arc length at each value of the spline's parameter in `_GRID`.
    """
    coefficients = np.linalg.lstsq(basis, coordinates)[0]
    covariance = np.cov(coordinates - basis @ coefficients, rowvar=False)
    shrinkage = _COVARIANCE_SHRINKAGE * covariance.diagonal().mean() + _EPSILON
    precision = np.linalg.inv(covariance + shrinkage * np.eye(len(covariance)))
    whitening = np.linalg.cholesky(precision)
    points = _evaluate_basis(_GRID) @ coefficients @ whitening
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1) + _EPSILON
    arc_lengths = np.cumulative_sum(steps, include_initial=True) / steps.sum()
    even_points = np.column_stack([np.interp(_GRID, arc_lengths, axis) for axis in points.T])
    return whitening, even_points, arc_lengths


def _evaluate_basis(positions: np.ndarray) -> np.ndarray:
    """Return the B-spline basis (n_samples, _BASIS_SIZE) at `positions` in [0, 1]."""
    knots = np.linspace(0, 1, _BASIS_SIZE - _SPLINE_DEGREE + 1)
    padded_knots = np.pad(knots, _SPLINE_DEGREE, mode="edge")
    return BSpline.design_matrix(positions, padded_knots, _SPLINE_DEGREE).toarray()


def _estimate_positions(coordinates: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the posterior mean position of each row of `coordinates` along `points`."""
    return softmax(coordinates @ points.T - np.sum(points**2, axis=1) / 2, axis=1) @ _GRID


def _align_series(
    positions: np.ndarray, readings: np.ndarray, series_ids: np.ndarray
) -> np.ndarray:
    """Return `positions` moved toward `readings`, in the same order within each series.

    A series whose readings differ by much more than _READING_TOLERANCE advances at its own speed,
    and moves all the way. One that differs by less does not move.
    """
    aligned = positions.copy()
    for series_id in np.unique(series_ids):
        rows = np.flatnonzero(series_ids == series_id)
        rows = rows[np.lexsort([readings[rows], positions[rows]])]
        shifts = isotonic_regression(readings[rows]).x - positions[rows]
        mean_square = max(np.mean(shifts**2), _READING_TOLERANCE**2)
        aligned[rows] += shifts * (1 - _READING_TOLERANCE**2 / mean_square)
    return _rescale_to_unit_range(aligned)


def _rescale_to_unit_range(values: np.ndarray) -> np.ndarray:
    """Return `values` mapped linearly onto [0, 1]."""
    return (values - values.min()) / (np.ptp(values) or 1)
