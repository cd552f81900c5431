"""A test of which pairs of states are more similar than unrelated states would be.

Under the null hypothesis, the states' means are independent Gaussian vectors, so the states are
either identical (shuffled labels) or distinct and equidistant in expectation. The sampling unit is
the cell: the mean of one group's samples of one state.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.spatial.distance import squareform

SIGNIFICANCE_LEVEL = 0.05

_MAX_CELLS = 800  # Over all states, unless that leaves a state fewer than _MIN_CELL_LIMIT.
_MIN_CELL_LIMIT = 4
_WHITENING_STRENGTH = 0.3
_MAX_GROUP_VARIANCE_FRACTION = 0.99  # Of a cell's variance.
_MIN_CENTER_DISTANCE = 1e-6  # In units of a cell's variance. Avoids 0 / 0 for constant states.
_DIMENSION_QUANTILE = 0.1  # The effective dimension is a lower confidence bound at this level.


class _Cells(NamedTuple):
    """The mean of the samples of each state in each group."""

    means: np.ndarray  # (n_cells, n_features)
    states: np.ndarray  # (n_cells,)
    groups: np.ndarray  # (n_cells,)


def compute_link_p_values(
    X: np.ndarray, class_indices: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """Return a p-value for each pair of states, of shape (n_states, n_states).

    `X` has shape (n_samples, n_features), and must not be whitened with the labels. `class_indices`
    (n_samples,) is -1 for unlabeled samples, and `groups` (n_samples,) gives each sample's
    independent unit. The p-values are Benjamini-Hochberg adjusted over all pairs, so they hold for
    any graph that selects links by similarity. They are 1 if no test is possible: with 2 states, or
    if fewer than 2 states vary between groups.
    """
    cells = _average_cells(X, class_indices, groups)
    n_states = cells.states.max() + 1
    varying_state_count = sum(
        np.ptp(cells.means[cells.states == state], axis=0).any() for state in range(n_states)
    )
    if n_states < 3 or varying_state_count < 2:
        return np.ones((n_states, n_states))

    mean_products, residual_products = _compute_whitened_products(cells)
    observed = _compute_squared_distances(mean_products)
    expected, dimension = _fit_null(cells, residual_products, observed)
    ratios = _compute_distance_ratios(observed, expected)
    p_values = stats.false_discovery_control(stats.f.cdf(ratios, dimension, dimension))
    return squareform(p_values) + np.eye(n_states)


def _average_cells(X: np.ndarray, class_indices: np.ndarray, groups: np.ndarray) -> _Cells:
    """Return the cells of `X`, from a random subset of `groups` if there are too many."""
    n_states = class_indices.max() + 1
    cell_limit = max(_MAX_CELLS // n_states, _MIN_CELL_LIMIT)
    group_order = np.random.default_rng(0).permutation(np.unique(groups))
    cells = []
    for state in range(n_states):
        rows = np.flatnonzero(class_indices == state)
        state_groups = groups[rows]
        for group in group_order[np.isin(group_order, state_groups)][:cell_limit]:
            mean = X[rows[state_groups == group]].mean(axis=0, dtype=float)
            cells.append((mean, state, group))
    return _Cells._make(map(np.array, zip(*cells, strict=True)))


def _compute_whitened_products(cells: _Cells) -> tuple[np.ndarray, np.ndarray]:
    """Return Gram matrices after whitening by the within-state covariance of `cells`.

    The first is of the states' means, of shape (n_states, n_states). The second is of the cells'
    residuals, of shape (n_cells, n_cells). Whitening shrinks the residuals that it is fitted to
    more than the error of a mean, so these are leave-one-out residuals (Sherman-Morrison).
    """
    n_cells, n_features = cells.means.shape
    variances = cells.means.var(axis=0)
    points = (cells.means - cells.means.mean(axis=0)) / np.sqrt(variances + variances.mean())
    cell_counts = np.bincount(cells.states)
    means = np.array(
        [points[cells.states == state].mean(axis=0) for state in range(len(cell_counts))]
    )
    residuals = points - means[cells.states]

    ridge = np.sum(residuals**2) / (n_features * _WHITENING_STRENGTH)
    inverse_gram = np.linalg.inv(residuals @ residuals.T + ridge * np.eye(n_cells))
    projections = residuals @ means.T
    mean_products = (means @ means.T - projections.T @ inverse_gram @ projections) / ridge

    bessel_factors = np.sqrt(cell_counts / np.maximum(cell_counts - 1, 1))[cells.states]
    hat_matrix = (np.eye(n_cells) - ridge * inverse_gram) * np.outer(bessel_factors, bessel_factors)
    inflations = 1 / (1 - hat_matrix.diagonal())
    residual_products = hat_matrix * np.outer(inflations, inflations)
    np.fill_diagonal(residual_products, hat_matrix.diagonal() * inflations)
    return mean_products, residual_products


def _fit_null(
    cells: _Cells, residual_products: np.ndarray, observed: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return the null's expected squared distances between states, and its effective dimension.

    The distances are the sampling error of the means, plus a constant that brings their sum to that
    of `observed` (n_states, n_states). The dimension is tr(Σ)² / tr(Σ²) for the covariance Σ of
    `cells`, whose `residual_products` have shape (n_cells, n_cells).
    """
    cell_counts = np.bincount(cells.states)
    n_states = len(cell_counts)
    has_residual = cell_counts[cells.states] > 1
    # Residuals of one state sum to zero, so only pairs from different states are informative.
    is_pair = (cells.states[:, None] != cells.states) & np.outer(has_residual, has_residual)
    is_same_group = cells.groups[:, None] == cells.groups
    is_shared = is_pair & is_same_group
    is_unshared = is_pair & ~is_same_group
    shared_product = residual_products[is_shared].mean() if is_shared.any() else 0
    unshared_product = residual_products[is_unshared].mean()

    # A group's own effect cancels between the states that share the group.
    pooled_variance = residual_products.diagonal()[has_residual].mean()
    variances = np.where(has_residual, residual_products.diagonal(), pooled_variance)
    group_variance = np.clip(shared_product, 0, _MAX_GROUP_VARIANCE_FRACTION * pooled_variance)
    max_covariances = _MAX_GROUP_VARIANCE_FRACTION * np.minimum.outer(variances, variances)
    cell_products = is_same_group * np.minimum(group_variance, max_covariances)
    np.fill_diagonal(cell_products, variances)
    averaging = np.eye(n_states)[cells.states] / cell_counts
    errors = _compute_squared_distances(averaging.T @ cell_products @ averaging)
    excess_distance = (observed - errors).sum() / (n_states * (n_states - 1))
    center_distance = max(excess_distance, _MIN_CENTER_DISTANCE * pooled_variance)
    expected = errors + center_distance * (1 - np.eye(n_states))

    error_fraction = errors.sum() / expected.sum()
    squared_trace = (pooled_variance - error_fraction * group_variance) ** 2
    deviations = residual_products - np.where(is_same_group, shared_product, unshared_product)
    trace_of_square = max(np.mean(deviations[is_pair] ** 2), squared_trace / cells.means.shape[1])
    residual_ranks = cell_counts - 1
    n_products = (residual_ranks.sum() ** 2 - np.sum(residual_ranks**2)) / 2
    bound_factor = stats.chi2.ppf(_DIMENSION_QUANTILE, n_products) / n_products
    return expected, max(bound_factor * squared_trace / trace_of_square, 1)


def _compute_distance_ratios(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return the test statistic of each pair of states, in the order of `squareform`.

    It is the pair's squared distance over the median squared distance from its midpoint to the
    other states, each as `observed` over `expected`, both of shape (n_states, n_states). With 3
    states it has an F distribution; with more, the median makes that distribution conservative.
    """
    ratios = []
    for pair in combinations(range(len(observed)), 2):
        observed_to_others = _compute_midpoint_distances(observed, *pair)
        expected_to_others = _compute_midpoint_distances(expected, *pair)
        reference = np.median(observed_to_others / expected_to_others)
        distance = observed[pair] / expected[pair]
        ratios.append(distance / reference if reference > 0 else np.inf)
    return np.array(ratios)


def _compute_squared_distances(gram: np.ndarray) -> np.ndarray:
    squared_norms = gram.diagonal()
    return squared_norms[:, None] + squared_norms - 2 * gram


def _compute_midpoint_distances(distances: np.ndarray, source: int, target: int) -> np.ndarray:
    """Return squared distances from the midpoint of `source` and `target` to the other states."""
    to_all = (distances[source] + distances[target]) / 2 - distances[source, target] / 4
    return np.delete(to_all, [source, target])
